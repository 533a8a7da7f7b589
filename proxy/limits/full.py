"""Why a call cannot be admitted now."""

import math
from datetime import UTC, datetime
from time import time

from proxy.errors import Refusal, whole_seconds
from proxy.limits.claim import Claim
from proxy.limits.watch import BudgetWatch
from proxy.policy.limits import Budget

PASSING_WAIT = 1.0  # the Retry-After when calls in flight are in the way
LONG_WAIT = 2 * 3600  # a longer one is given as a date


class Full(Exception):
    """A limit has no room now. The call holds nothing, and may have a place in a queue."""

    def __init__(self, claims: list[Claim], credits: int, watch: BudgetWatch | None = None) -> None:
        self._watch = watch
        self.claims = claims
        self.credits = credits
        self.blocking = [claim for claim in claims if claim.is_full]
        # Of the full limits, report the one that frees last: the call cannot pass before then.
        self.claim = max(self.blocking, key=self._wait_for)

    @property
    def affordable(self) -> int | None:
        """The most credits that fit every budget now, or None if another kind of limit is full."""
        if any(type(claim.limit) is not Budget for claim in self.blocking):
            return None
        return max(0, min(claim.left for claim in self.claims if type(claim.limit) is Budget))

    @property
    def is_passing(self) -> bool:
        """Whether only the reservations of calls in flight are in the way."""
        return all(claim.could_fit(self.credits) for claim in self.blocking)

    def refusal(self) -> Refusal:
        """Call it only when the call is really refused, since it also raises the budget's alert."""
        if self._watch is not None:
            self._watch.note_refusal(self.blocking, self.credits)
        claim, limit, wait = self.claim, self.claim.limit, self._wait_for(self.claim)
        code, cause, advice = "RATE_LIMITED", "is reached", ""
        if isinstance(limit, Budget):
            code = "BUDGET_EXHAUSTED"
            cause = f"has {max(0, claim.left)} left, and this call may cost {self.credits}"
            if claim.could_fit(self.credits):
                cause += f". Calls in flight have reserved {claim.in_flight}, and may use less"
            if claim.left > 1:
                advice = ", or ask for fewer results or pages"
        message = (
            f"The limit {limit.name} ({limit.describe(claim.figure)}) {cause};"
            f" try again {_when(claim, wait)}{advice}"
        )
        return Refusal(code, message, rule=f"limits.{limit.name}", retry_after=wait)

    def _wait_for(self, claim: Claim) -> float:
        return PASSING_WAIT if claim.could_fit(self.credits) else claim.reset


def _when(claim: Claim, wait: float) -> str:
    if wait <= LONG_WAIT:
        return f"in {whole_seconds(wait)} s"
    if period := claim.period:
        moment = period[1]
    else:
        moment = datetime.fromtimestamp(math.ceil((time() + wait) / 60) * 60, UTC)
    return f"on {moment:%Y-%m-%d} at {moment:%H:%M} UTC"
