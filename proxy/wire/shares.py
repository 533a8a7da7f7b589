"""The memory that large calls hold, of which each caller has a share. Small calls skip all this.

A call that needs more than is left of its caller's share waits, and holds up nobody else. Calls
that each hold part of what they need could wait for each other for ever, and one reply can be
larger than a share. So one call at a time may overdraw.
"""

import asyncio
from collections import deque
from enum import Enum
from typing import NamedTuple, final

from proxy.wire.intake import Intake

# Of the process's memory: the program, the cache, the connections' buffers and one overdraft.
SET_ASIDE = 384 << 20
SHARE = 3 / 8  # of the rest


class Need(Enum):
    """What memory is asked for, with the part of a share that it may fill.

    Each need has a line of its own, and leaves room for the next. So calls that have begun can end,
    and make room for those that have not.
    """

    BODY = 1 / 2
    ARRIVING = 3 / 4  # a reply, as it is read from the upstream
    REPLY = 1.0  # its copies, as it is sifted and laid out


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

    def grow(self, size: int, need: Need) -> "asyncio.Future[bool] | None":
        """None if it has the bytes now. The future is false if it stops waiting for them."""
        return self.shares.grow(self, size, need)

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
        self.spare_calls: dict[str, int] = {}  # that each caller has taken
        self._held: dict[str, int] = {}
        self._unsent: dict[str, int] = {}
        self.overdrawn: Hold | None = None
        self._lines: dict[tuple[str, Need], deque[_Waiter]] = {}
        self._is_closed = False

    def set_memory(self, memory: int) -> None:
        self.bound = memory - SET_ASIDE
        self.share = int(self.bound * SHARE)
        self.serve_waiters()

    def close(self) -> None:
        """The process is stopping, so nothing waits any longer."""
        self._is_closed = True
        self.serve_waiters()

    def grow(self, hold: Hold, size: int, need: Need) -> "asyncio.Future[bool] | None":
        key = (hold.caller, need)
        is_next = key not in self._lines or hold is self.overdrawn
        if is_next and self._take(hold, size, need):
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
        is_over = self._held.get(hold.caller, 0) > self.share or self.total > self.bound
        if hold is self.overdrawn and not (size and is_over):
            self.overdrawn = None
        if self._lines:
            self.serve_waiters()

    def serve_waiters(self) -> None:
        for key, line in [*self._lines.items()]:
            if self._serve(line, key[1]):  # It goes to the back, so that callers overdraw in turn.
                del self._lines[key]
                if line:
                    self._lines[key] = line

    def _serve(self, line: deque[_Waiter], need: Need) -> bool:
        """Returns whether the line has moved."""
        waiting = len(line)
        while line:
            hold, size, granted = line[0]
            if not granted.done():  # If it is, it has stopped waiting.
                if not self._take(hold, size, need):
                    break
                granted.set_result(True)
            line.popleft()
        return len(line) < waiting

    def _take(self, hold: Hold, size: int, need: Need) -> bool:
        # The overdraft has memory set aside for it, so it takes no room from other callers.
        total = self.total - (self.overdrawn.size if self.overdrawn else 0)
        held = self._held.get(hold.caller, 0)
        is_over = held + size > self.share * need.value or total + size > self.bound
        if is_over and not self._is_closed:
            # A caller who has replies to take can make room by itself.
            may_overdraw = need is not Need.BODY and hold.caller not in self._unsent
            if may_overdraw and self.overdrawn is None:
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


def _add(sums: dict[str, int], caller: str, size: int) -> None:
    if total := sums.get(caller, 0) + size:
        sums[caller] = total
    elif caller in sums:
        del sums[caller]
