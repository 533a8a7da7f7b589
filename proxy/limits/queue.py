"""Calls that wait for a limit, first come first served. A waiting call holds no allowance."""

import asyncio
import bisect
from dataclasses import dataclass
from time import monotonic

MAX_WAITING = 1_000  # for each counter
POLL = 0.05  # time and other replicas give allowance back without telling us

Counter = tuple[str, str]


@dataclass(slots=True, eq=False)
class Place:
    """A call keeps its place while it tries again, so that nobody slips past it."""

    line: "Line"
    since: float
    until: float = 0.0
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


class Line:
    """It is in `lines` for as long as anyone is in it."""

    def __init__(self, lines: dict[Counter, "Line"], counter: Counter) -> None:
        self.counter = counter
        self.reset = 0.0  # as the last call to try found it
        self.places: list[Place] = []
        self._lines = lines
        self._timer = asyncio.get_running_loop().call_later(POLL, self._poll)
        lines[counter] = self

    def join(self, since: float) -> Place | None:
        if len(self.places) >= MAX_WAITING:
            return None
        bisect.insort(self.places, place := Place(self, since), key=lambda each: each.since)
        return place

    def leave(self, place: Place) -> None:
        """However the first in line leaves, the next tries at once."""
        was_first = place is self.places[0]
        self.places.remove(place)
        if not self.places:
            self._timer.cancel()
            del self._lines[self.counter]
        elif was_first:
            self.advance()

    def advance(self) -> None:
        self.places[0].wake()

    def _poll(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(POLL, self._poll)
        self.advance()
