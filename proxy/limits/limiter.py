"""Admission: a call gets all of its limits at once, or none of them."""

import math
from collections.abc import Coroutine
from time import monotonic
from typing import Any, final

from proxy.limits.applicant import Applicant
from proxy.limits.claim import Claim, CounterId, claim_on
from proxy.limits.full import Full
from proxy.limits.job import Job
from proxy.limits.jobs import Jobs
from proxy.limits.ledger import Ledger
from proxy.limits.memory import Memory
from proxy.limits.queue import Queue
from proxy.limits.store import Ticket
from proxy.limits.watch import BudgetWatch
from proxy.policy.limits import Budget, JobSlots, Limit, Rate, Slots

Limits = tuple[Limit, ...]


@final
class Reservation:
    """What one attempt holds: its slots, and its credits in each budget."""

    __slots__ = ("_limiter", "in_memory", "ticket")

    def __init__(self, limiter: "Limiter", in_memory: list[Claim], ticket: Ticket | None) -> None:
        self._limiter: Limiter | None = limiter
        self.in_memory = in_memory
        self.ticket = ticket  # None where there is no store

    def settle(self, cost: int) -> None:
        """Replace the reserved credits with the cost, and free the slots. Call it exactly once.

        The credits of a job's start stay with the job, so there the cost is not read.
        """
        limiter, self._limiter = self._limiter, None
        if limiter is None:
            raise RuntimeError("a reservation was settled twice")
        limiter.release(self, cost)


@final
class Limiter:
    """Counters are kept by their limit's name, so they outlive a reload."""

    def __init__(self, ledger: Ledger | None) -> None:
        self.ledger = ledger
        self.watch = BudgetWatch()
        self.jobs = Jobs(ledger, self.watch) if ledger else None
        self._is_closed = False
        self._memory = Memory()
        self._queues: dict[CounterId, Queue] = {}

    async def reserve(
        self,
        call: Applicant,
        own: Limits,
        upstream: Limits,
        credits: int,
        *,
        has_fallback: bool = False,
        job: Job | None = None,
    ) -> Reservation:
        """Admit one attempt, under the call's own limits and those of the upstream.

        Raises `Full`, after which `call.wait_in_queue()` says whether to ask again, or a `Refusal`
        if the store is away. A call counts once against its own rates, however often it is sent.

        With `has_fallback`, another upstream can take the call, so it does not spend its patience
        on this one's budgets. With `job`, the same step opens that job: see `proxy.limits.jobs`.
        """
        found = self.reserve_eagerly(
            call, own, upstream, credits, has_fallback=has_fallback, job=job
        )
        return found if isinstance(found, Reservation) else await found

    def reserve_eagerly(
        self,
        call: Applicant,
        own: Limits,
        upstream: Limits,
        credits: int,
        *,
        has_fallback: bool = False,
        job: Job | None = None,
    ) -> Reservation | Coroutine[Any, Any, Reservation]:
        """`reserve`, with a coroutine only where the store must be asked. Await that at once."""
        counted = [] if call.admitted is None else _on_rates(call.admitted, own)
        ledger = self.ledger
        claims: list[Claim] = []
        for limit in dict.fromkeys(own + upstream) if upstream else own:
            kind = type(limit)
            if kind is Rate and counted and limit not in upstream:
                continue
            if kind is not JobSlots or job is not None:
                claims.append(claim_on(limit, call.caller, call.team, call.address, call.user))
        in_memory, ticket = claims, None
        if ledger is not None:
            # A call with no claim in the store still has a ticket, which records its spend.
            in_memory, ticket = [], Ticket([], 0, call.caller, call.team)
            for claim in claims:
                kind = type(claim.limit)
                (ticket.claims if kind in ledger.store.kinds else in_memory).append(claim)
                if kind is Budget and credits and job is None:
                    ticket.credits = credits
                    ticket.in_flight += (claim.counter,)
        if job is not None:
            if ticket is None or self.jobs is None:
                raise RuntimeError("a job needs a store")
            ticket.job, ticket.credits = job, credits
            job.bind(claims)
            self.jobs.prepare(job)
        if self._queues and (behind := self._queue_ahead(call, claims, own)):
            raise self._turn_away(call, [behind], credits)
        if not self._memory.take(in_memory):
            raise self._turn_away(call, in_memory, credits)
        reservation = Reservation(self, in_memory, ticket)
        if ledger is not None and ticket is not None and (ticket.claims or job is not None):
            avoidable = upstream if has_fallback else ()
            return self._ask_store(ledger, ticket, call, reservation, counted, claims, avoidable)
        _admit(call, counted + claims if counted else claims)
        return reservation

    async def read(self, call: Applicant, limits: Limits) -> list[Claim]:
        """How the caller stands under each of these limits. Nothing is counted."""
        claims = [
            claim_on(each, call.caller, call.team, call.address, call.user)
            for each in dict.fromkeys(limits)
        ]
        stored: list[Claim] = []
        for claim in claims:
            if queue := self._queues.get(claim.counter):
                claim.waiting = len(queue.waiters)
            if self.ledger is not None and type(claim.limit) in self.ledger.store.kinds:
                stored.append(claim)
            else:
                self._memory.read(claim)
        if self.ledger is not None and stored:
            await self.ledger.read(stored)
        return claims

    def close_queues(self) -> None:
        """The process is stopping: every call that waits is sent away, and no other may wait."""
        self._is_closed = True
        for queue in self._queues.values():
            queue.close()

    def release(self, reservation: Reservation, cost: int) -> None:
        """The work of `Reservation.settle`."""
        ticket = reservation.ticket
        for claim in reservation.in_memory:
            if type(claim.limit) is Slots:
                self._memory.release(claim)
        if self.ledger is not None and ticket is not None:
            self.ledger.settle(ticket, cost)
            if self.watch.is_on:
                self.watch.note_spend(ticket.claims)
        if self._queues:
            for claim in reservation.in_memory + (ticket.claims if ticket else []):
                if type(claim.limit) is not Rate and (queue := self._queues.get(claim.counter)):
                    queue.advance()

    async def _ask_store(
        self,
        ledger: Ledger,
        ticket: Ticket,
        call: Applicant,
        reservation: Reservation,
        counted: list[Claim],
        claims: list[Claim],
        avoidable: Limits,
    ) -> Reservation:
        waiter = call.waiter
        if waiter and any(each.counter == waiter.queue.counter for each in reservation.in_memory):
            # It has what it queued for, so the next in the queue need not wait for the store too.
            call.leave_queue()
        try:
            fits = await ledger.admit(ticket)
        except Exception:
            self._memory.give_back(reservation.in_memory)
            raise
        if not fits:
            self._memory.give_back(reservation.in_memory)
            raise self._turn_away(call, claims, ticket.credits, avoidable)
        _admit(call, counted + claims)
        return reservation

    def _queue_ahead(self, call: Applicant, claims: list[Claim], own: Limits) -> Claim | None:
        """A claim for which another call has waited longer, and so must be served first.

        Budgets keep no such order, since a cheap call may fit where an expensive one must wait.
        """
        since = call.waiting_since or monotonic()
        for claim in claims:
            limit, queue = claim.limit, self._queues.get(claim.counter)
            if queue is None or not limit.wait or type(limit) is Budget:
                continue
            has_queued = call.waiter is not None and call.waiter.queue is queue
            is_next_attempt = call.admitted is not None and limit in own
            if queue.waiters[0].since <= since and not (has_queued or is_next_attempt):
                claim.is_full, claim.reset = True, queue.reset
                return claim
        return None

    def _turn_away(
        self, call: Applicant, claims: list[Claim], credits: int, avoidable: Limits = ()
    ) -> Full:
        """Give the call a place in the queue, if it may still wait, and return the reason."""
        full, now = Full(claims, credits, self.watch), monotonic()
        call.claims = claims
        since = call.waiting_since = call.waiting_since or now
        until = math.inf
        for claim in full.blocking:
            deadline = since + claim.limit.wait
            if claim.could_fit(credits) and claim.limit not in avoidable:
                call.passing_since = call.passing_since or now
                deadline = max(deadline, call.passing_since + call.patience)
            until = min(until, deadline)
        if now >= until or self._is_closed:
            call.leave_queue()
            return full
        counter = full.claim.counter
        queue = self._queues.get(counter) or Queue(self._queues, counter)
        queue.reset = full.claim.reset
        if call.waiter is None or call.waiter.queue is not queue:
            call.leave_queue()
            call.waiter = queue.join(since)
        if call.waiter is not None:
            call.waiter.until, call.waiter.credits = until, credits
        if type(full.claim.limit) is Budget:
            queue.offer(full.claim.left)
        return full


def _on_rates(claims: list[Claim], limits: Limits) -> list[Claim]:
    return [each for each in claims if type(each.limit) is Rate and each.limit in limits]


def _admit(call: Applicant, claims: list[Claim]) -> None:
    call.claims = call.admitted = claims
    if call.waiting_since:
        call.stop_waiting()
