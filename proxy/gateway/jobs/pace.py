"""Keeping status calls within what an upstream allows. The limit is learned from its 429s."""

import logging
import math
from collections import deque
from time import monotonic

log = logging.getLogger(__name__)

WINDOW = 60.0  # Firecrawl counts status calls by the minute
SHARE = 0.45  # Looks and polls each get this share of the limit. The rest is for cancelling.
MIN_CALLS = 30  # calls that a window always allows, however early the 429 came
RECOVERY = 1.1  # each window that passes with no 429 allows this much more
# Below this, a 429 is more likely due to calls that we did not count, such as those from before a
# restart, than to the plan. So each window allows twice as much.
FEW_CALLS = 150
FORGOTTEN = 1800.0  # seconds with no 429, after which nothing is held back


class Lane:
    """Turns at even intervals, of which a few unused ones can be saved up."""

    def __init__(self, interval: float = 0.0, saved: float = 1.0) -> None:
        self.interval = interval
        self._saved = saved  # in seconds
        self._next = -math.inf

    def take(self, patience: float, not_before: float = 0.0) -> float | None:
        """Seconds until the turn that was taken, or None if none is free within `patience`."""
        now = monotonic()
        turn = max(self._next, now - self._saved, not_before)
        if turn > now + patience:
            return None
        self._next = turn + self.interval
        return max(0.0, turn - now)

    @property
    def is_idle(self) -> bool:
        return self._next <= monotonic() - self._saved


class Pace:
    """At a 429, the number of calls answered in the last window is taken as the limit."""

    def __init__(self, upstream: str) -> None:
        self.following, self.polling = Lane(), Lane()
        self.resumes_at = 0.0
        self._upstream = upstream
        self._answered: deque[float] = deque()
        self._allowed = math.inf
        self._throttled_at = self._changed_at = -math.inf

    def note_answer(self) -> None:
        now = monotonic()
        self._answered.append(now)
        self._forget_before(now - WINDOW)
        if self._allowed < math.inf and now > self._changed_at + WINDOW:
            more = self._allowed * (2 if self._allowed < FEW_CALLS else RECOVERY)
            self._allow(math.inf if now > self._throttled_at + FORGOTTEN else more)

    def note_throttled(self, retry_after: float | None) -> None:
        now = monotonic()
        if now >= self.resumes_at:  # Otherwise this call was sent before the last 429 came.
            self._forget_before(now - WINDOW)
            if self._allowed == math.inf:
                log.warning(
                    "%s limits status calls, so jobs are looked at less often", self._upstream
                )
            self._throttled_at = now
            self._allow(max(MIN_CALLS, len(self._answered)))
        self.resumes_at = max(self.resumes_at, now + min(WINDOW, retry_after or 1.0))

    def _allow(self, calls: float) -> None:
        self._allowed, self._changed_at = calls, monotonic()
        self.following.interval = self.polling.interval = WINDOW / (calls * SHARE)

    def _forget_before(self, moment: float) -> None:
        while self._answered and self._answered[0] < moment:
            self._answered.popleft()
