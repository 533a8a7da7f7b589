"""The memory that large calls hold, of which each caller has a share. Small calls skip all this.

A call that needs more than is left of its caller's share waits, and holds up nobody else. Calls
that each hold part of what they need could wait for each other for ever, and one reply can be
larger than a share. So one call at a time may overdraw.
"""

import asyncio
from collections import Counter, deque
from typing import NamedTuple, final

from proxy.wire.intake import Intake

# Of the process's memory: the program, the cache, the connections' buffers and one overdraft.
SET_ASIDE = 384 << 20
SHARE = 3 / 8  # of the rest


@final
class Hold:
    """What one request holds, until its reply has left."""

    __slots__ = ("caller", "is_spare", "is_unsent", "shares", "size", "waiting")

    def __init__(self, shares: "Shares", caller: str) -> None:
        self.shares = shares
        self.caller = caller
        self.size = 0
        self.is_spare = False  # it is one of the calls that are kept for when all others are taken
        self.is_unsent = False  # it is only a reply by now, which the caller has yet to take
        self.waiting: asyncio.Future[bool] | None = None

    @property
    def is_awaited(self) -> bool:
        """Whether other calls may be waiting for it to end, so that it must not wait for them."""
        return self is self.shares.overdrawn or self in self.shares.intake.early

    def grow(self, size: int, *, is_reply: bool) -> "asyncio.Future[bool] | None":
        """None if it has the bytes now. The future is false if it stops waiting for them."""
        return self.shares.grow(self, size, is_reply)

    def stop_waiting(self) -> None:
        if self.waiting is not None and not self.waiting.done():
            self.waiting.set_result(False)
            self.shares.serve_waiters()

    def keep_unsent(self, size: int) -> None:
        """Let go of all but this much of the reply. Whoever writes that must end with 0."""
        self.stop_waiting()
        self.shares.keep_unsent(self, size)


class _Waiter(NamedTuple):
    hold: Hold
    size: int
    granted: "asyncio.Future[bool]"


@final
class Shares:
    def __init__(self) -> None:
        self.intake = Intake()
        self.total = 0
        self.bound = self.share = 0
        self.spare_calls: Counter[str] = Counter()  # that each caller has taken
        self._held: Counter[str] = Counter()
        self._unsent: Counter[str] = Counter()
        self.overdrawn: Hold | None = None
        # Replies queue apart from bodies: they end calls, and so make the room that bodies need.
        self._lines: dict[tuple[str, bool], deque[_Waiter]] = {}
        self._is_closed = False

    def set_memory(self, memory: int) -> None:
        self.bound = memory - SET_ASIDE
        self.share = int(self.bound * SHARE)
        self.serve_waiters()

    def close(self) -> None:
        """The process is stopping, so nothing waits any longer."""
        self._is_closed = True
        self.serve_waiters()

    def grow(self, hold: Hold, size: int, is_reply: bool) -> "asyncio.Future[bool] | None":
        key = (hold.caller, is_reply)
        is_next = key not in self._lines or hold is self.overdrawn
        if is_next and self._take(hold, size, is_reply):
            return None
        hold.waiting = granted = asyncio.get_running_loop().create_future()
        self._lines.setdefault(key, deque()).append(_Waiter(hold, size, granted))
        return granted

    def keep_unsent(self, hold: Hold, size: int) -> None:
        if hold.is_spare:
            hold.is_spare = False
            _add(self.spare_calls, hold.caller, -1)
        _add(self._unsent, hold.caller, size - hold.size * hold.is_unsent)
        self._change(hold, size - hold.size)
        hold.is_unsent = True
        is_over = self._held[hold.caller] > self.share or self.total > self.bound
        if hold is self.overdrawn and not (size and is_over):
            self.overdrawn = None
        if self._lines:
            self.serve_waiters()

    def serve_waiters(self) -> None:
        for key, line in [*self._lines.items()]:
            waiting = len(line)
            while line and (line[0].granted.done() or self._take(*line[0][:2], key[1])):
                if not (granted := line.popleft().granted).done():
                    granted.set_result(True)
            if len(line) < waiting:  # It goes to the back, so that callers overdraw in turn.
                del self._lines[key]
                self._lines |= {key: line} if line else {}

    def _take(self, hold: Hold, size: int, is_reply: bool) -> bool:
        # Bodies are held for as long as Firecrawl takes, and must leave room for the replies.
        share = self.share if is_reply else self.share // 2
        # The overdraft has memory set aside for it, so it takes no room from other callers.
        total = self.total - (self.overdrawn.size if self.overdrawn else 0)
        is_over = self._held[hold.caller] + size > share or total + size > self.bound
        if is_over and not self._is_closed:
            # A caller who has replies to take can make room by itself.
            if is_reply and self.overdrawn is None and hold.caller not in self._unsent:
                self.overdrawn = hold
            if hold is not self.overdrawn:
                return False
        self._change(hold, size)
        return True

    def _change(self, hold: Hold, size: int) -> None:
        hold.size += size
        self.total += size
        _add(self._held, hold.caller, size)
        self.intake.clear(hold.caller, hold)


def _add(counter: Counter[str], caller: str, size: int) -> None:
    if total := counter[caller] + size:
        counter[caller] = total
    else:
        del counter[caller]
