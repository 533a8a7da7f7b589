"""The jobs in the store: who owns each, what it holds, and which replica follows it.

A job's life, for whoever starts and follows it:

1. `reservation = await limiter.reserve(..., list_price, job=job)` admits the start like any
   call. The same durable step takes the job's `jobs` slots and credits, and writes its record.
2. Send the start. Then `reservation.settle(0)`, which frees only the call's `concurrent` slots.
3. `await jobs.started(job, upstream_id)`, before the caller is told the id. If the start was
   not taken, `await jobs.retire(job, 0)` instead. Another try needs a new `Job`.
4. Every replica calls `jobs.follow()` each `FOLLOW_EVERY` seconds, and follows what it returns.
   After a look at the upstream, it updates the job's fields and calls `reserve` or `save`.
5. `await jobs.settle(job, cost)`, write the audit line of its end, and `await jobs.retire(...)`.

Any method can raise `StoreError`. The write may then have happened or not, and is safe to repeat.
Writes that are made at the same time share a commit or a round trip. One that goes alone costs
about twenty times as much, so a follower should write only what has changed, and write together.
"""

import itertools
from collections.abc import Mapping
from time import time
from typing import NamedTuple
from weakref import WeakValueDictionary

from proxy.limits.full import Full
from proxy.limits.job import Job
from proxy.limits.ledger import Ledger
from proxy.limits.store import JobWrite
from proxy.limits.watch import BudgetWatch
from proxy.policy.limits import Limit

FOLLOW_EVERY = 0.5  # with a lease of 2 s, a dead replica's jobs are taken over within 2.5 s
KEEP = 26 * 3600.0  # Firecrawl keeps results for 24 hours after a job ends


class LeaseLost(Exception):
    """Another follower has the job, or it is retired. Nothing was written: stop following it."""


class Grant(NamedTuple):
    """The answer to a request for a larger reservation."""

    left: int | None  # in the tightest of the job's budgets, afterwards; None if it has none
    # None if the request fitted. Otherwise its `claim` is the budget in the way, and `is_passing`
    # says that calls in flight, which end soon, hold what is missing.
    full: Full | None


class Jobs:
    """A process that only lists and cancels jobs need not call `Ledger.open`."""

    def __init__(self, ledger: Ledger, watch: BudgetWatch | None = None) -> None:
        self.limits: Mapping[str, Limit] = {}  # of the policy in force, for their top-ups
        self._watch = watch or BudgetWatch()
        self._ledger = ledger
        self._store = ledger.store
        self._opening_lease = f"{ledger.store.replica}:0"
        self._numbers = itertools.count(1)
        self._known: WeakValueDictionary[str, Job] = WeakValueDictionary()
        self._followed: list[Job] = []  # keeps them in `_known` from one `follow` to the next

    @property
    def is_up(self) -> bool:
        """Whether the store took the last write."""
        return self._ledger.is_up

    def prepare(self, job: Job) -> None:
        """The limiter calls this before it asks the store to open the job."""
        job.lease = self._opening_lease
        self._known[job.id] = job

    async def started(self, job: Job, upstream_id: str) -> bool:
        """Record the id that the upstream gave, after which `find` knows it.

        This takes the lease back, if another replica took it while the start was on its way.
        False means that nobody will follow the job under this id, so cancel it upstream: either
        it has been settled already, or another job has the id, and then this one is still open.
        """
        job.upstream_id = upstream_id.lower()
        try:
            await self._write(job, job.reserved, takes_over=True)
        except LeaseLost:
            job.upstream_id = None
            return False
        self._known[job.id] = job
        return True

    async def follow(self) -> list[Job]:
        """Renew this replica's leases, take over those of dead replicas, and return all it has.

        A job is the same object for as long as its lease lasts, with `cancel_request` up to date.
        One that is missing from the list is retired or has another follower. One with no
        `upstream_id` is still being started if `was_opened_here`. Otherwise its starter is dead
        or stalled, and the start may or may not have been taken.
        """
        rows = await self._store.follow(f"{self._store.replica}:{next(self._numbers)}")
        unknown = [row.id for row in rows if not self._knows(row.id, row.lease)]
        loaded = await self._store.read_jobs(unknown) if unknown else []
        for each in loaded:
            if not self._knows(each.id, each.lease):
                self._known[each.id] = each
        self._followed = []
        for row in rows:
            if (job := self._known.get(row.id)) is not None and job.lease == row.lease:
                job.cancel_request = row.cancel_request
                self._followed.append(job)
        return list(self._followed)

    def was_opened_here(self, job: Job) -> bool:
        return job.lease == self._opening_lease

    async def reserve(self, job: Job, credits: int) -> Grant:
        """Store the record, and make the job's whole reservation `credits`, if that fits.

        Lowering always fits. A raise that does not fit takes nothing, except that the
        reservation never stays below `job.spent`, which is billed already. `job.reserved` is
        the outcome. A raise counts in the period that it is made in, so a job that runs past
        midnight draws on the new day's budget. Raises `LeaseLost`.
        """
        write = await self._write(job, credits)
        left = min((max(0, claim.left) for claim in write.claims), default=None)
        missing = write.wanted - job.reserved
        is_short = missing > 0 and any(claim.is_full for claim in write.claims)
        return Grant(left, Full(write.claims, missing) if is_short else None)

    def note_cancelled(self, full: Full) -> None:
        """Call this on cancelling a job for the `full` of its `Grant`, so that an alert is sent."""
        self._watch.note_refusal(full.blocking, full.credits)

    async def save(self, job: Job) -> None:
        """Store the record. Raises `LeaseLost`, so do it before acting on the upstream."""
        await self.reserve(job, job.reserved)

    async def settle(self, job: Job, cost: int) -> None:
        """End the job: its cost replaces its reservation, fitting or not, and its slots come free.

        `follow` lists it until it is retired. So if its follower dies before the end is audited,
        the next follower finds it, with `has_ended` true. Raises `LeaseLost`.
        """
        job.spent, job.settled_at = cost, job.settled_at or time()
        await self._write(job, cost)

    async def retire(self, job: Job, cost: int, keep: float = KEEP) -> None:
        """Settle the job if that is still to do, and stop following it.

        It returns for one follower only, and raises `LeaseLost` for any other. If a `StoreError`
        hid a write that was stored, a repeat returns and changes nothing. `follow` no longer lists
        such a job, so repeat until this returns or raises `LeaseLost`. The record can be found for
        `keep` more seconds.
        """
        job.spent = cost
        await self._write(job, cost, keep=keep)
        job.spent, job.lease = job.reserved, None

    async def find(self, upstream_id: str) -> Job | None:
        """A copy of the job with this id, running or ended. Check its owner before using it."""
        id = await self._store.id_of(upstream_id.lower())
        found = await self._store.read_jobs([id]) if id else []
        return found[0] if found else None

    async def running(self, caller: str | None = None) -> list[Job]:
        """Copies of the running jobs, of everyone or of one caller, oldest first."""
        jobs = await self._store.read_jobs(await self._store.running_ids(caller))
        return sorted((job for job in jobs if not job.has_ended), key=lambda job: job.opened_at)

    async def ask_to_cancel(self, job: Job, reason: str) -> bool:
        """Leave a request for the job's follower. The first reason stays. False if it has ended."""
        return await self._store.ask_to_cancel(job.id, reason)

    def _knows(self, id: str, lease: str | None) -> bool:
        return (job := self._known.get(id)) is not None and job.lease == lease

    async def _write(
        self, job: Job, credits: int, *, keep: float | None = None, takes_over: bool = False
    ) -> JobWrite:
        write = JobWrite(job, credits, keep, takes_over, self.limits)
        # A copy from `find` or `running` shows its follower's lease, but may not use it.
        is_own = self.was_opened_here(job) if takes_over else self._known.get(job.id) is job
        if is_own and job.lease is not None:
            await self._ledger.write(write)
        if write.held is None:
            raise LeaseLost(job.id)
        job.held = write.held
        self._watch.note_spend(write.claims)
        return write
