"""Calls and jobs note here which budgets they touched, and `proxy.alerts` checks those later."""

from typing import final

from proxy.limits.claim import Claim, CounterId
from proxy.policy.limits import Budget


@final
class BudgetWatch:
    __slots__ = ("drawn_on", "is_on", "refusing")

    def __init__(self) -> None:
        self.is_on = False  # Without alerts nothing is noted, since nothing would empty it.
        self.drawn_on: dict[CounterId, Claim] = {}
        self.refusing: dict[CounterId, Claim] = {}

    def note_spend(self, claims: list[Claim]) -> None:
        for claim in claims if self.is_on else ():
            if type(claim.limit) is Budget:
                self.drawn_on[claim.counter] = claim

    def note_refusal(self, blocking: list[Claim], credits: int) -> None:
        """Skip a budget that only calls in flight have filled, since it will soon have room."""
        for claim in blocking if self.is_on else ():
            if type(claim.limit) is Budget and not claim.could_fit(credits):
                self.refusing[claim.counter] = claim
