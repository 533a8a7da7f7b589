"""Calls that wait for a limit, first come first served. A waiting call holds no allowance."""

import asyncio
import bisect
from dataclasses import dataclass
from time import monotonic

from proxy.limits.claim import CounterId

MAX_WAITING = 1_000  # for each counter
# Nothing tells us when time or another replica gives allowance back, so the first waiter asks.
POLL = 0.05


@dataclass(slots=True, eq=False)
class Waiter:
    """A call in a queue. It keeps its place while it asks again, so that nobody slips past it."""

    queue: "Queue"
    since: float
    until: float = 0.0
    credits: int = 0
    turn: asyncio.Future[None] | None = None

    async def wait(self) -> None:
        """Return when the call should try again: at its turn, or when its time is up."""
        loop = asyncio.get_running_loop()
        self.turn = loop.create_future()
        # The event loop's timers are whole milliseconds, and may be early by one.
        timer = loop.call_later(self.until - monotonic() + 0.002, self.wake)
        await self.turn
        timer.cancel()

    def wake(self) -> None:
        if self.turn is not None and not self.turn.done():
            self.turn.set_result(None)


class Queue:
    """The calls that wait for one counter. It takes itself out of `queues` when it is empty."""

    def __init__(self, queues: dict[CounterId, "Queue"], counter: CounterId) -> None:
        self.counter = counter
        self.reset = 0.0  # seconds until the counter has room, as last seen
        self.is_closed = False
        self.waiters: list[Waiter] = []
        self._queues = queues
        self._timer = asyncio.get_running_loop().call_later(POLL, self._poll)
        queues[counter] = self

    def join(self, since: float) -> Waiter | None:
        if len(self.waiters) >= MAX_WAITING:
            return None
        bisect.insort(self.waiters, waiter := Waiter(self, since), key=lambda each: each.since)
        return waiter

    def leave(self, waiter: Waiter) -> None:
        """When the first in the queue leaves, admitted or not, the next asks at once."""
        was_first = waiter is self.waiters[0]
        self.waiters.remove(waiter)
        if not self.waiters:
            self._timer.cancel()
            del self._queues[self.counter]
        elif was_first:
            self.advance()

    def advance(self) -> None:
        self.waiters[0].wake()

    def offer(self, credits: int) -> None:
        """Wake the first call that fits in what a budget has left, since a larger one did not."""
        for waiter in self.waiters if credits > 0 else ():
            if waiter.credits <= credits:
                waiter.wake()
                return

    def close(self) -> None:
        self.is_closed = True
        for waiter in self.waiters:
            waiter.wake()

    def _poll(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(POLL, self._poll)
        self.advance()
