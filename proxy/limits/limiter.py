"""Admission: every limit of a call at once, or none of them."""

from time import monotonic

from msgspec import Struct

from proxy.limits.ledger import Ledger
from proxy.limits.memory import Memory
from proxy.limits.queue import Counter, Line
from proxy.limits.ticket import Claim, Full, Ticket, claim_on
from proxy.policy.model import Limit


class Applicant(Struct, gc=False):
    """A call as its limits see it. It is admitted again for each try of an upstream."""

    caller: str
    team: str | None
    address: str
    claims: list[Claim] | None = None  # once it has been admitted
    ticket: Ticket | None = None
    waiting_since: float = 0.0
    line: Line | None = None  # where it has waited


class Limiter:
    """Counters go by a limit's name, so they outlive a reload."""

    def __init__(self, ledger: Ledger | None) -> None:
        self.ledger = ledger
        self._memory = Memory()
        self._lines: dict[Counter, Line] = {}

    async def admit(
        self, call: Applicant, own: tuple[Limit, ...], upstream: tuple[Limit, ...], credits: int
    ) -> None:
        """Raises `Full`. A call counts once against its own rates, however often it is sent."""
        counted: list[Claim] = []
        if call.claims is not None:
            counted = [
                each for each in call.claims if each.limit.kind == "rate" and each.limit in own
            ]
        claims = []
        for limit in dict.fromkeys(own + upstream) if upstream else own:
            if not counted or limit.kind != "rate" or limit in upstream:
                claims.append(claim_on(limit, call.caller, call.team, call.address))
        if self._lines and call.line is None:
            self._keep_order(claims, credits)
        if self.ledger is not None:
            await self._admit_with(self.ledger, call, claims, credits)
        elif not self._memory.take(claims):
            raise Full(claims, credits)
        call.claims = counted + claims
        if call.line is not None:
            call.line.advance()

    def settle(self, call: Applicant, credits: int) -> None:
        if self.ledger is not None and call.ticket is not None:
            self.ledger.settle(call.ticket, credits)
        for claim in call.claims or ():
            if claim.limit.kind == "concurrent":
                self._memory.release(claim)
                if line := self._lines.get(claim.counter):
                    line.advance()

    def may_wait(self, call: Applicant, full: Full) -> bool:
        call.waiting_since = call.waiting_since or monotonic()
        patience = min(claim.limit.wait for claim in full.claims if claim.is_full)
        line = self._lines.get(full.claim.counter)
        return monotonic() < call.waiting_since + patience and not (line and line.is_full)

    async def wait(self, call: Applicant, full: Full) -> None:
        counter = full.claim.counter
        call.line = self._lines.setdefault(counter, Line(self._lines, counter))
        await call.line.wait(full.claim, call.waiting_since)

    async def _admit_with(
        self, ledger: Ledger, call: Applicant, claims: list[Claim], credits: int
    ) -> None:
        """Even with no claim in the store there is a ticket, so that the spend is recorded."""
        ticket, local = Ticket([], 0, call.caller, call.team), list[Claim]()
        for claim in claims:
            kind = claim.limit.kind
            (ticket.claims if kind in ledger.store.kinds else local).append(claim)
            if kind == "credits":
                ticket.credits = credits
        if not self._memory.take(local):
            raise Full(local, credits)
        try:
            if ticket.claims and not await ledger.admit(ticket):
                raise Full(claims, credits)
        except Exception:
            self._memory.give_back(local)
            raise
        call.ticket = ticket

    def _keep_order(self, claims: list[Claim], credits: int) -> None:
        """A newcomer does not pass those who are waiting. Budgets differ: a cheap call may fit."""
        for claim in claims:
            line = self._lines.get(claim.counter)
            if line and claim.limit.wait and claim.limit.kind != "credits":
                claim.is_full, claim.reset = True, line.reset
                raise Full([claim], credits)
