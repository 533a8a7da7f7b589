"""One try of a call at one upstream."""

from typing import final

from proxy.firecrawl.fields import Changes, Values
from proxy.limits.job import Job
from proxy.limits.limiter import Reservation
from proxy.policy.model import Upstream


@final
class Attempt:
    __slots__ = (
        "affordable",
        "deadline",
        "economies",
        "has_fallback",
        "is_probe",
        "job",
        "list_price",
        "reservation",
        "retries",
        "sent",
        "upstream",
        "upstreams",
    )

    sent: Values

    def __init__(self, upstreams: tuple[Upstream, ...]) -> None:
        self.upstreams = upstreams  # the one to try, and then those to fall back on
        self.upstream = upstreams[0]
        self.has_fallback = len(upstreams) > 1
        self.retries = 0  # after a 429 from this upstream
        self.deadline = 0.0  # set when the call is first sent to this upstream
        self.reservation: Reservation | None = None  # from its admission until it is settled
        self.list_price = 0  # known only where spend is recorded
        self.affordable: int | None = None  # credits to keep to, since its ceiling did not fit
        self.economies: Changes | None = None  # what was changed to keep to that
        self.job: Job | None = None  # the one that it starts
        self.is_probe = False  # whether it tests an upstream whose failures were being billed

    def replayed(self) -> "Attempt":
        """The same attempt on a new connection, under the same reservation."""
        attempt = self._next(self.retries, self.affordable)
        attempt.reservation, attempt.is_probe = self.reservation, self.is_probe
        return attempt

    def retried(self) -> "Attempt":
        return self._next(self.retries + 1, None)

    def within(self, affordable: int | None) -> "Attempt":
        attempt = self._next(self.retries, affordable)
        attempt.is_probe = self.is_probe
        return attempt

    def _next(self, retries: int, affordable: int | None) -> "Attempt":
        attempt = Attempt(self.upstreams)
        attempt.retries, attempt.deadline, attempt.affordable = retries, self.deadline, affordable
        return attempt
