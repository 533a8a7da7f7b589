"""A call's share of one limit, and the headers that report it."""

from datetime import UTC, datetime
from typing import Any, final

from proxy.errors import whole_seconds
from proxy.limits.periods import DAY
from proxy.policy.auth import USERS, caller_of, user_holder
from proxy.policy.limits import Budget, Limit, Rate, TopUp
from proxy.policy.units import Figure

# A limit's name, and ENTRY/CALLER, @user/ENTRY/CALLER/USER, @team/NAME, @ip/ADDRESS or @all.
CounterId = tuple[str, str]


@final
class Claim:
    """A claim on one counter. Whatever keeps that counter fills in how it stands."""

    __slots__ = (
        "counter",
        "days",
        "figure",
        "in_flight",
        "is_full",
        "left",
        "limit",
        "receipt",
        "reset",
        "topped_up",
        "waiting",
    )

    def __init__(self, limit: Limit, holder: str, figure: Figure) -> None:
        self.limit = limit
        self.counter: CounterId = limit.name, holder
        self.figure = figure  # with the top-up
        self.topped_up = 0
        if limit.top_ups:
            self.topped_up = sum(each.credits_now() for each in self.top_ups.values())
            self.figure = Figure(figure.amount + self.topped_up, figure.period)
        self.is_full = False
        self.left = 0  # below zero if the figure was lowered, or a cost passed its reservation
        self.reset = 0.0  # seconds until allowance comes back
        self.receipt: Any = None  # what `Memory` needs to give the claim back
        self.days: tuple[int, int] | None = None  # the first of a budget's period, and of the next
        self.in_flight = 0  # of a full budget's spend, what calls in flight have reserved
        self.waiting = 0  # calls in this process's queue for it; only `Limiter.read` counts them

    @property
    def holder(self) -> str:
        return self.counter[1]

    @property
    def team(self) -> str | None:
        """The team that holds it, if one does."""
        kind, _, name = self.holder.partition("/")
        return name if kind == "@team" else None

    @property
    def name(self) -> str:
        """Its holder, for people: a team, ENTRY/CALLER, ENTRY/CALLER/USER, an address, or all."""
        holder = self.holder
        if holder.startswith(("@team/", "@ip/", USERS)):
            return holder.partition("/")[2]
        return "all" if holder == "@all" else holder

    @property
    def top_ups(self) -> dict[str, TopUp]:
        """This holder's entry in the limit's `top_ups`, if it has one, expired or not."""
        limit, holder = self.limit, self.holder
        if limit.per == "team" and self.team is None:  # a caller with no team
            return {}
        name = caller_of(holder) if holder.startswith(USERS) else self.name
        return {name: limit.top_ups[name]} if name in limit.top_ups else {}

    @property
    def used(self) -> int:
        """Credits spent or reserved, slots in use, or calls in the window."""
        return self.figure.amount - self.left

    @property
    def period(self) -> tuple[datetime, datetime] | None:
        """When a budget's period began, and when the next one begins."""
        if self.days is None:
            return None
        start, end = self.days
        return datetime.fromtimestamp(start * DAY, UTC), datetime.fromtimestamp(end * DAY, UTC)

    @property
    def own_figure(self) -> Figure:
        """Without the top-up."""
        return Figure(self.figure.amount - self.topped_up, self.figure.period)

    def could_fit(self, credits: int) -> bool:
        """Whether this is a full budget that would have room without the calls in flight."""
        return self.in_flight > 0 and credits <= self.left + self.in_flight


def claim_on(
    limit: Limit, caller: str, team: str | None, address: str, user: str | None = None
) -> Claim:
    per = limit.per
    if per == "caller":
        return Claim(limit, caller, limit.overrides.get(caller, limit.figure))
    if per == "user":
        holder = caller if user is None else user_holder(caller, user)
        return Claim(limit, holder, limit.overrides.get(caller, limit.figure))
    if per == "team" and team is not None:
        return Claim(limit, f"@team/{team}", limit.overrides.get(team, limit.figure))
    holder = caller if per == "team" else f"@ip/{address}" if per == "ip" else "@all"
    return Claim(limit, holder, limit.figure)


def holder_named(limit: Limit, name: str) -> str:
    """The holder that a name in the limit's `overrides` or `top_ups` stands for."""
    return {"team": f"@team/{name}", "all": "@all"}.get(limit.per, name)


def claim_of(limit: Limit, holder: str) -> Claim | None:
    """The claim of a holder in the store. None if it is from when the limit had another `per`."""
    if holder.startswith(USERS):
        figure = limit.overrides.get(caller_of(holder), limit.figure)
        return Claim(limit, holder, figure) if limit.per == "user" else None
    kind, _, name = holder.partition("/")
    claim = claim_on(limit, holder, name if kind == "@team" else None, name)
    is_caller = claim.holder == holder and kind not in ("@team", "@ip", "@all")
    return claim if is_caller or (claim.holder, kind) == (holder, f"@{limit.per}") else None


def headers(claims: list[Claim]) -> str:
    """Where several limits of one kind apply, the caller is told of the tightest."""
    rate = budget = None
    for claim in claims:
        kind = type(claim.limit)
        if kind is Rate and (rate is None or claim.left < rate.left):
            rate = claim
        elif kind is Budget and (budget is None or claim.left < budget.left):
            budget = claim
    lines = "" if budget is None else f"X-Credits-Remaining: {max(0, budget.left)}\r\n"
    if rate is None:
        return lines
    return (
        f"X-RateLimit-Limit: {rate.figure.amount}\r\n"
        f"X-RateLimit-Remaining: {rate.left if rate.left > 0 else 0}\r\n"
        f"X-RateLimit-Reset: {whole_seconds(rate.reset)}\r\n{lines}"
    )
