"""The store, as calls use it. Whatever arrives during one round trip travels in the next."""

import asyncio
import itertools
import logging
from collections import deque

from proxy.errors import Refusal
from proxy.limits.claim import Claim, CounterId
from proxy.limits.store import BadStore, Batch, JobWrite, Settlements, Store, StoreError, Ticket
from proxy.policy.limits import Budget, Slots

log = logging.getLogger(__name__)

BEAT = 1.0  # seconds between renewals of leases, and between tries at a store that is away
# Settlements that free no allowance are not urgent, so they are collected for this long.
GATHER = 0.05
MAX_ROUND = 500  # so that no batch keeps the store busy for long
TICKS = 20


class _Round:
    """The tickets and writes of one batch, and their common wait.

    The wait is counted in short ticks, and a late tick counts as one. So time in which this
    process was too busy to read an answer is not held against the store.
    """

    def __init__(self, patience: float) -> None:
        self.tickets: list[Ticket] = []
        self.writes: list[JobWrite] = []
        self.ticks_left = TICKS
        self._loop = asyncio.get_running_loop()
        self.answered: asyncio.Future[bool] = self._loop.create_future()
        self._interval = patience / TICKS
        self._timer = self._loop.call_later(self._interval, self._tick)

    def shielded(self) -> asyncio.Future[bool]:
        """Tasks await this, so that cancelling one does not cancel `answered` for the others."""
        return asyncio.shield(self.answered)

    def end(self, answered: bool) -> None:
        self._timer.cancel()
        if not self.answered.done():
            self.answered.set_result(answered)

    def _tick(self) -> None:
        self.ticks_left -= 1
        if self.ticks_left:
            self._timer = self._loop.call_later(self._interval, self._tick)
        else:
            self.end(False)


def _unavailable() -> Refusal:
    message = "The store that counts limits is not available; try again shortly"
    return Refusal("UNAVAILABLE", message, rule="store", retry_after=1)


class Ledger:
    _next_beat: asyncio.TimerHandle

    def __init__(self, store: Store) -> None:
        self.store = store
        self.is_up = True
        self._rounds: deque[_Round] = deque()
        self._settlements = Settlements()
        self._withdrawn_jobs: list[JobWrite] = []  # writes that end the jobs of refused calls
        self._unconfirmed: Batch | None = None  # sent, but not known to have been applied
        self._leases: dict[str, Ticket] = {}
        self._in_flight: dict[CounterId, int] = {}
        self._unpublished: set[CounterId] = set()  # where the store has an old `_in_flight`
        self._renew = self._is_due = self._is_closed = self._has_warned = False
        self._numbers = itertools.count(1)
        self._flusher: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def open(self, must_answer: bool) -> None:
        try:
            await self._send()
        except StoreError as error:
            if must_answer or isinstance(error, BadStore):
                await self.store.close()
                raise
            self._went_down(error)
        self._beat()

    async def close(self) -> None:
        self._next_beat.cancel()
        self._is_due = bool(self._unpublished)
        self._wake()
        if self._flusher:
            await self._flusher
        if self._settlements or (self._unconfirmed and self._unconfirmed.settlements):
            log.error("the store missed the last settlements; those calls keep their reservations")
        self._is_closed = True
        await self.store.close()

    async def admit(self, ticket: Ticket) -> bool:
        for claim in ticket.claims:
            if type(claim.limit) is Slots:
                ticket.lease = f"-{next(self._numbers)}"
        waiting = self._open_round()
        waiting.tickets.append(ticket)
        if not await waiting.answered:
            raise _unavailable()
        return ticket.day is not None

    async def read(self, claims: list[Claim], credits: int = 0) -> None:
        """Fill in how each counter stands, for a call that would cost `credits`."""
        ticket = Ticket(claims, credits, "", None)
        ticket.is_reading = True
        waiting = self._open_round()
        waiting.tickets.append(ticket)
        if not await waiting.shielded():
            raise _unavailable()

    async def read_in_flight(self, budgets: list[Claim]) -> None:
        """A store fills in `in_flight` only for a full budget, so ask for more than any has."""
        await self.read(budgets, 1 + max(claim.figure.amount for claim in budgets))

    async def write(self, write: JobWrite) -> None:
        waiting = self._open_round()
        waiting.writes.append(write)
        if not await waiting.shielded():
            raise StoreError("the store is not available")

    def settle(self, ticket: Ticket, credits: int) -> None:
        """Free the slots, and replace the reservation with the cost, unless a job holds it."""
        pending = self._settlements
        if ticket.lease:
            self._leases.pop(ticket.lease, None)
            pending.released.append(ticket)
        if ticket.job is None:
            for counter in ticket.in_flight:
                self._unpublished.add(counter)
                if rest := self._in_flight.pop(counter) - ticket.credits:
                    self._in_flight[counter] = rest
            if credits != ticket.credits:
                self._correct(ticket, credits - ticket.credits)
        if not self.is_up:
            return
        if pending.budgets or pending.released:
            self._wake()
        elif self._timer is None and (pending.usage or self._unpublished):
            self._timer = asyncio.get_running_loop().call_later(GATHER, self._gathered)

    def _correct(self, ticket: Ticket, correction: int) -> None:
        pending = self._settlements
        spender = (ticket.team or "", ticket.caller, ticket.day)
        pending.usage[spender] = pending.usage.get(spender, 0) + correction
        for claim in ticket.claims:
            if type(claim.limit) is Budget:
                claim.left -= correction
                row = (*claim.counter, ticket.day)
                pending.budgets[row] = pending.budgets.get(row, 0) + correction

    def _open_round(self) -> _Round:
        rounds = self._rounds
        if rounds:
            last = rounds[-1]
            if len(last.tickets) + len(last.writes) < MAX_ROUND and not last.answered.done():
                return last
        self._drop_expired()
        rounds.append(_Round(self.store.patience))
        self._wake()
        return rounds[-1]

    def _drop_expired(self) -> None:
        while self._rounds and self._rounds[0].answered.done():
            self._rounds.popleft()

    def _gathered(self) -> None:
        self._timer, self._is_due = None, bool(self._unpublished)
        self._wake()

    def _beat(self) -> None:
        self._next_beat = asyncio.get_running_loop().call_later(BEAT, self._beat)
        self._renew = bool(self._leases or self._in_flight or self._unpublished)
        self._wake()

    def _has_work(self) -> bool:
        is_owed = self._settlements or self._withdrawn_jobs or self._unconfirmed
        return bool(self._rounds or is_owed or self._renew or self._is_due)

    def _wake(self) -> None:
        is_idle = self._flusher is None or self._flusher.done()
        if is_idle and not self._is_closed and self._has_work():
            self._flusher = asyncio.create_task(self._flush())

    async def _flush(self) -> None:
        while self._has_work():
            try:
                await self._send()
            except StoreError as error:
                self._went_down(error)
                if not self._rounds:  # no call is waiting, so leave it to the next beat
                    return

    async def _send(self) -> None:
        """Send the next batch. If the last one failed, first learn what became of it."""
        self._drop_expired()
        batch, waiting = self._unconfirmed, None
        if batch is None:
            waiting = self._rounds.popleft() if self._rounds else None
            batch = self._unconfirmed = self._next_batch(waiting)
        try:
            await self.store.apply(batch)
        except StoreError:
            batch.is_abandoned = True
            self._unpublished |= batch.republished
            if waiting:
                waiting.end(False)
            while self._rounds and not waiting:
                self._rounds.pop().end(False)
            raise
        self._unconfirmed = None
        # They waited for our own batch, which is no fault of the store, so their wait starts anew.
        for later in self._rounds:
            later.ticks_left = TICKS
        is_refused = waiting is None or waiting.answered.done()
        for ticket in batch.tickets:
            if ticket.day is not None:
                self._hold(ticket, ticket.day)
                if is_refused:
                    self._withdraw(ticket)
        if waiting:
            waiting.end(True)
        await self._note_answer()

    def _next_batch(self, waiting: _Round | None) -> Batch:
        batch = Batch(next(self._numbers), self._settlements, self._withdrawn_jobs)
        batch.republished = self._unpublished
        self._settlements, self._withdrawn_jobs, self._unpublished = Settlements(), [], set()
        if waiting:
            batch.tickets = waiting.tickets
            batch.writes += waiting.writes
        if self._renew:
            batch.renewed = list(self._leases.values())
            batch.republished.update(self._in_flight)
        self._renew = self._is_due = False
        batch.in_flight = self._in_flight.copy()
        return batch

    def _hold(self, ticket: Ticket, day: int) -> None:
        if ticket.lease:
            self._leases[ticket.lease] = ticket
        if ticket.job is not None:
            ticket.job.held = {day: ticket.credits} if ticket.credits else {}
        for counter in ticket.in_flight:
            self._in_flight[counter] = self._in_flight.get(counter, 0) + ticket.credits

    def _withdraw(self, ticket: Ticket) -> None:
        """The store admitted a call that has had its 503, so give back all that it took."""
        self._settlements.withdrawn.append(ticket)
        if ticket.job is not None:
            self._withdrawn_jobs.append(JobWrite(ticket.job, 0, keep=0, takes_over=True, limits={}))
        self.settle(ticket, 0)

    async def _note_answer(self) -> None:
        if not self.is_up:
            self.is_up = True
            log.info("the store is back")
        if not self._has_warned:
            self._has_warned = True
            for warning in await self.store.warnings():
                log.warning("%s", warning)

    def _went_down(self, error: StoreError) -> None:
        if self.is_up:
            self.is_up = False
            log.error("%s; calls that need it get 503 until it is back", error)
