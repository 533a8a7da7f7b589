"""What a running job has spent, and how much it should hold for what is to come."""

import math

from proxy.limits.job import Job

LOOK_EVERY = 2.0
LOOKS_AHEAD = 2
MAX_INTERVAL = 60.0
# Firecrawl reads a job's pages and its credits apart, so its bill may be this many pages ahead.
MAX_SKEW = 5


class Forecast:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._is_over_list = False  # Its pages cost more than the list price that was reserved.
        self._pace = 0.0  # credits a second
        self._interval = LOOK_EVERY  # longer while the upstream limits status calls
        # At the last look: the time, its spend, the gap before it, and the excess of its bill.
        self._last = (job.seen_at or job.opened_at, job.spent, LOOK_EVERY, self._excess())

    def note(self, now: float) -> None:
        """Call it after each look. A longer gap or a small excess counts once two looks show it."""
        job, (then, spent, earlier_gap, earlier_excess) = self._job, self._last
        gap, age, excess = max(0.5, now - then), max(0.5, now - job.opened_at), self._excess()
        # A quiet moment between two expensive pages does not lower the pace.
        self._pace = max((job.spent - spent) / gap, job.spent / age)
        self._interval = max(LOOK_EVERY, min(MAX_INTERVAL, gap, earlier_gap))
        self._is_over_list = excess > MAX_SKEW or min(excess, earlier_excess) > 0
        self._last = (now, job.spent, gap, excess)

    def wanted(self, looks: int = LOOKS_AHEAD) -> int:
        """The reservation that lasts for this many looks, or to the job's last page."""
        job = self._job
        if not self._is_over_list:
            return max(job.list_price, job.spent)
        rest = max(0, job.most_pages - job.completed) * job.spent / job.completed
        ahead = min(rest, looks * self._interval * self._pace)
        return max(job.list_price, job.spent + math.ceil(ahead))

    def seconds_until(self, credits: float) -> float:
        """Seconds until it has spent this much. Infinite for a job that keeps to its list price."""
        return (credits - self._job.spent) / self._pace if self._is_over_list else math.inf

    def _excess(self) -> float:
        """How far its bill is above the list price of its finished pages, in pages."""
        job = self._job
        if not (job.completed and job.list_price):
            return 0
        return (job.spent - job.unreported) * job.most_pages / job.list_price - job.completed
