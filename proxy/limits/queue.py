"""Calls that wait for a limit, first come first served. A waiting call holds no allowance."""

import asyncio
import bisect
from time import monotonic

from proxy.limits.ticket import Claim

MAX_WAITING = 1_000  # for each counter
POLL = 0.05  # another replica gives allowance back without telling us

Counter = tuple[str, str]


class Line:
    def __init__(self, lines: dict[Counter, "Line"], counter: Counter) -> None:
        self.reset = 0.0  # as the last call to join found it
        self._lines, self._counter = lines, counter
        self._waiting: list[tuple[float, asyncio.Future[None]]] = []
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MAX_WAITING

    async def wait(self, claim: Claim, since: float) -> None:
        """Return at the call's turn, or when its time is up."""
        loop = asyncio.get_running_loop()
        self.reset, turn = claim.reset, loop.create_future()
        place = (since, turn)
        bisect.insort(self._waiting, place, key=lambda each: each[0])
        if self._timer is None:
            self._timer = loop.call_later(POLL, self._poll)
        # The event loop's timers are whole milliseconds, and may be early by one.
        patience = loop.call_later(since + claim.limit.wait - monotonic() + 0.002, self._end, place)
        await turn
        patience.cancel()

    def advance(self) -> None:
        """Let the first in line try. If it gets in, it advances the line again."""
        if self._waiting:
            self._end(self._waiting[0])

    def _end(self, place: tuple[float, asyncio.Future[None]]) -> None:
        if not place[1].done():
            self._waiting.remove(place)
            place[1].set_result(None)

    def _poll(self) -> None:
        if self._waiting:
            self._timer = asyncio.get_running_loop().call_later(POLL, self._poll)
            self.advance()
        else:
            del self._lines[self._counter]

    def __bool__(self) -> bool:
        return bool(self._waiting)
