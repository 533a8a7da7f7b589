"""The start of a reply is read before its caller's share has room for it. This bounds the sum.

One read takes up to 256 KB, and thousands of replies can arrive at once. So when a caller has too
many such early bytes, its other links stop reading, and their replies stay with the upstream.
"""

import asyncio
from collections import deque
from typing import Final, Protocol, final

MAX_EARLY: Final = 16 << 20  # bytes, for each caller
_AT_ONCE: Final = 32  # links that go on reading in one pass of the event loop


class Reader(Protocol):
    def hold_back(self, caller: str) -> bool:
        """Stop reading if it is this caller's, and its reply has not begun. Says whether it did."""

    def go_on(self) -> None: ...


@final
class Intake:
    def __init__(self) -> None:
        self.links: set[Reader] = set()  # all that are open
        self.held_back: dict[str, deque[Reader]] = {}
        self.early: dict[object, int] = {}  # by hold
        self._sums: dict[str, int] = {}
        self._releasing: set[str] = set()

    def note(self, caller: str, hold: object, size: int) -> None:
        before = self._sums.get(caller, 0)
        after = self._sums[caller] = before + size - self.early.get(hold, 0)
        self.early[hold] = size
        if before <= MAX_EARLY < after:
            stopped = [link for link in self.links if link.hold_back(caller)]
            # They go on first: one that had only just gone on may have a read in its TLS layer.
            self.held_back.setdefault(caller, deque()).extendleft(stopped)

    def clear(self, caller: str, hold: object) -> None:
        """The share now covers its bytes, or they are gone."""
        if hold not in self.early:
            return
        self._sums[caller] -= self.early.pop(hold)
        if not self._sums[caller]:
            del self._sums[caller]
        if caller in self.held_back and caller not in self._releasing:
            self._release(caller)

    def _release(self, caller: str) -> None:
        """A few at a time, so that few have to be stopped again."""
        self._releasing.discard(caller)
        if self._sums.get(caller, 0) > MAX_EARLY // 2:
            return
        links = self.held_back[caller]
        for _ in range(min(_AT_ONCE, len(links))):
            links.popleft().go_on()
        if links:
            self._releasing.add(caller)
            asyncio.get_running_loop().call_soon(self._release, caller)
        else:
            del self.held_back[caller]
