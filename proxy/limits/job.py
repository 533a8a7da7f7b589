"""A job's record, as both stores keep it."""

import secrets
from collections.abc import Mapping
from time import time

import msgspec
from msgspec import Struct, field, structs

from proxy.limits.claim import Claim, CounterId
from proxy.policy.limits import Budget, JobSlots, Limit, TopUp
from proxy.policy.units import Figure


class JobBudget(Struct, frozen=True, omit_defaults=True):
    """A budget as it stood when the job started. The job keeps it, whatever the policy becomes."""

    limit: str
    holder: str
    per: str
    amount: int
    period: str | None
    resets_on: int
    top_ups: dict[str, TopUp] = {}  # its holder's

    def claim(self, in_force: Mapping[str, Limit]) -> Claim:
        """The job keeps its figure, but top-ups follow the policy in force, to act at once."""
        figure, now = Figure(self.amount, self.period), in_force.get(self.limit)
        top_ups = now.top_ups if isinstance(now, Budget) and now.per == self.per else self.top_ups
        budget = Budget(self.limit, figure, self.per, {}, 0, self.resets_on, top_ups)
        return Claim(budget, self.holder, figure)


class Job(Struct, kw_only=True, omit_defaults=True, weakref=True, eq=False):
    """It is stored as JSON, so a field may be added with a default, but never renamed."""

    # Whoever starts the job gives these.
    caller: str
    team: str | None = None
    user: str | None = None
    upstream: str
    upstream_url: str = ""
    operation: str
    route: str
    tool: str | None = None
    url: str = ""  # where a crawl starts
    list_price: int = 0
    most_pages: int = 0  # 0 for a job with one answer
    pdf_pages: int | None = None
    bound: int | None = None  # its `limit` or `maxCredits`, if the proxy set or lowered that
    unreported: int = 0  # credits that its start was billed, and that its status leaves out
    id: str = field(default_factory=lambda: secrets.token_hex(12))  # ours, not the upstream's
    opened_at: float = field(default_factory=time)

    # Its follower changes these, and each write of `Jobs` stores them.
    status: str = ""
    completed: int = 0
    total: int = 0
    failed: int = 0  # pages, counted only where they may have used up its `bound`
    spent: int = 0  # credits known to be billed; once it has ended, its cost
    stopped: str | None = None  # why the proxy cancelled it
    seen_at: float | None = None
    pages_read: int | None = None  # to count their credits, while the upstream gave no total
    page_credits: int = 0  # what those pages say that they cost
    is_estimate: bool = False  # its cost is our guess, since the upstream never gave one

    # The limiter and `Jobs` set these.
    upstream_id: str | None = None
    budgets: list[JobBudget] = []
    slots: list[CounterId] = []
    settled_at: float | None = None  # set by `Jobs.settle`

    # The store keeps these beside the record.
    held: dict[int, int] = {}  # its credits in the budgets and in usage, by day
    lease: str | None = None  # REPLICA:NUMBER of its follower, or None once it is retired
    cancel_request: str | None = None  # the reason that `Jobs.ask_to_cancel` was given

    @property
    def reserved(self) -> int:
        return sum(self.held.values())

    @property
    def has_ended(self) -> bool:
        return self.settled_at is not None or self.lease is None

    def bind(self, claims: list[Claim]) -> None:
        """Remember the limits that it starts under."""
        self.slots = [claim.counter for claim in claims if type(claim.limit) is JobSlots]
        self.budgets = [
            JobBudget(
                *claim.counter,
                claim.limit.per,
                *claim.own_figure,
                claim.limit.resets_on,
                claim.top_ups,
            )
            for claim in claims
            if type(claim.limit) is Budget
        ]

    def record(self) -> str:
        alone = structs.replace(self, held={}, lease=None, cancel_request=None)
        return msgspec.json.encode(alone).decode()
