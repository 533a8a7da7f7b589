"""Admission: every limit of a call at once, or none of them."""

from time import monotonic

from msgspec import Struct

from proxy.limits.ledger import Ledger
from proxy.limits.memory import Memory
from proxy.limits.queue import Counter, Line, Place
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
    place: Place | None = None  # while it is in a line

    def leave_line(self) -> None:
        if self.place is not None:
            self.place.line.leave(self.place)
            self.place = None


class Limiter:
    """Counters go by a limit's name, so they outlive a reload."""

    def __init__(self, ledger: Ledger | None) -> None:
        self.ledger = ledger
        self._memory = Memory()
        self._lines: dict[Counter, Line] = {}

    async def admit(
        self, call: Applicant, own: tuple[Limit, ...], upstream: tuple[Limit, ...], credits: int
    ) -> None:
        """A call counts once against its own rates, however often it is sent.

        Raises `Full`. A call that may wait then has a `place`, until it is admitted or leaves.
        """
        counted: list[Claim] = []
        if call.claims is not None:
            counted = [
                each for each in call.claims if each.limit.kind == "rate" and each.limit in own
            ]
        claims = []
        for limit in dict.fromkeys(own + upstream) if upstream else own:
            if not counted or limit.kind != "rate" or limit in upstream:
                claims.append(claim_on(limit, call.caller, call.team, call.address))
        try:
            if self._lines:
                self._keep_order(call, claims, own, credits)
            if self.ledger is not None:
                await self._admit_with(self.ledger, call, claims, credits)
            elif not self._memory.take(claims):
                raise Full(claims, credits)
        except Full as full:
            self._line_up(call, full)
            raise
        call.claims = counted + claims
        if call.waiting_since:
            call.waiting_since = 0.0
            call.leave_line()

    def settle(self, call: Applicant, credits: int) -> None:
        if self.ledger is not None and call.ticket is not None:
            self.ledger.settle(call.ticket, credits)
        for claim in call.claims or ():
            if claim.limit.kind == "concurrent":
                self._memory.release(claim)
                if line := self._lines.get(claim.counter):
                    line.advance()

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
        if call.place and any(claim.counter == call.place.line.counter for claim in local):
            call.leave_line()  # it has what it waited for, so the next need not wait for the disk
        try:
            if ticket.claims and not await ledger.admit(ticket):
                raise Full(claims, credits)
        except Exception:
            self._memory.give_back(local)
            raise
        call.ticket = ticket

    def _keep_order(
        self, call: Applicant, claims: list[Claim], own: tuple[Limit, ...], credits: int
    ) -> None:
        """Nobody passes a call that has waited longer. Budgets differ: a cheap call may fit."""
        since = call.waiting_since or monotonic()
        for claim in claims:
            limit, line = claim.limit, self._lines.get(claim.counter)
            if line is None or not limit.wait or limit.kind == "credits":
                continue
            has_queued = call.place is not None and call.place.line is line
            is_next_try = call.claims is not None and limit in own
            if line.places[0].since <= since and not (has_queued or is_next_try):
                claim.is_full, claim.reset = True, line.reset
                raise Full([claim], credits)

    def _line_up(self, call: Applicant, full: Full) -> None:
        now, counter = monotonic(), full.claim.counter
        since = call.waiting_since = call.waiting_since or now
        until = since + min(claim.limit.wait for claim in full.claims if claim.is_full)
        if now >= until:
            call.leave_line()
            return
        line = self._lines.get(counter) or Line(self._lines, counter)
        line.reset = full.claim.reset
        if call.place is None or call.place.line is not line:
            call.leave_line()
            call.place = line.join(since)
        if call.place is not None:
            call.place.until = until
