"""Long stretches of work take turns, so that small calls are served between them."""

import asyncio
from collections import deque
from time import monotonic
from typing import Final, final

ROUND: Final = 0.02  # seconds of work, as estimated, that may run before the sockets are read again
SMALL_CALL: Final = 2e-4  # seconds, with a new connection to its upstream
# After a round that took long, a small call gets time for its several passes of the event loop.
PAUSE, MAX_PAUSE = 0.25, 0.02
_PASSES_TO_RUN: Final = 3  # of the event loop, until a call that was woken has surely run


@final
class Turns:
    """Callers take turns, so one with many calls in line holds up another by one call."""

    def __init__(self) -> None:
        self._lines: dict[str, deque[tuple[float, asyncio.Future[None]]]] = {}
        self._spent = 0.0  # in the present round

    async def take(self, caller: str, seconds: float) -> None:
        """Return when work of this length may run. It runs until its next real wait."""
        if self._lines or (self._spent and self._spent + seconds > ROUND):
            turn = asyncio.get_running_loop().create_future()
            self._lines.setdefault(caller, deque()).append((seconds, turn))
            await turn
        else:
            self._spend(seconds)

    def _spend(self, seconds: float) -> None:
        if not self._spent:
            self._after(_PASSES_TO_RUN, monotonic())
        self._spent += seconds

    def _after(self, passes: int, began: float) -> None:
        loop = asyncio.get_running_loop()
        if passes:
            loop.call_soon(self._after, passes - 1, began)
        elif self._lines and (took := monotonic() - began) > ROUND / 2:
            loop.call_later(min(MAX_PAUSE, took * PAUSE), self._begin_round)
        else:
            self._begin_round()

    def _begin_round(self) -> None:
        self._spent = 0.0
        while self._lines:
            caller, line = next(iter(self._lines.items()))
            if self._spent and self._spent + line[0][0] > ROUND:
                break
            seconds, turn = line.popleft()
            del self._lines[caller]
            self._lines |= {caller: line} if line else {}
            self._spend(seconds)
            turn.set_result(None)
