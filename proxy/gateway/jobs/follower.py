"""Following the jobs that the store gives this replica, whether or not their callers poll."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from operator import attrgetter
from time import monotonic, time
from typing import Any, TypeVar

from proxy.gateway.jobs.contact import Contact, Contacts
from proxy.gateway.jobs.watch import Watch
from proxy.gateway.upstreams import Upstreams
from proxy.limits.job import Job
from proxy.limits.jobs import FOLLOW_EVERY, Jobs, LeaseLost
from proxy.limits.store import StoreError
from proxy.policy.model import Policy
from proxy.telemetry.audit import Audit
from proxy.telemetry.entry import Entry
from proxy.wire import eager

log = logging.getLogger(__name__)

T = TypeVar("T")

# Progress that changes no reservation is stored this many times a second, over all jobs.
PROGRESS_WRITES = 50
MAX_CLOSING = 3.0
# Seconds to wait for the id of a job that another replica began to start. It may only be slow.
ORPHAN_WAIT = 3.0


class Follower:
    """It outlives a reload, as jobs do."""

    def __init__(self, jobs: Jobs, audit: Audit) -> None:
        self.jobs = jobs
        self.contacts = Contacts()
        self._audit = audit
        self._policy = ""
        self._watches: dict[str, Watch] = {}
        self._adopting: set[str] = set()
        self._ending: set[str] = set()
        self._is_closed = False
        self._tasks: set[asyncio.Task[Any]] = set()

    def use(self, policy: Policy, upstreams: Upstreams) -> None:
        self._policy, self.jobs.limits = policy.hash, policy.limits
        self.contacts.update(upstreams)

    async def run(self) -> None:
        """Looks run apart from renewals, since jobs go on billing while the store is away."""
        await asyncio.gather(_each_round(self._renew), _each_round(self._look_at_due))

    async def close(self) -> None:
        """After `run` is cancelled: store and audit the ends that are under way."""
        watches, self._watches = self._watches, {}
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=MAX_CLOSING)
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        if running := sum(not watch.job.has_ended for watch in watches.values()):
            log.warning(
                "jobs that run on: %d; no budget stops them until a proxy serves with this store",
                running,
            )

    def hurry(self, job: Job) -> None:
        """Look at the job now, if it is followed here. A caller has seen it end, or ended it."""
        if watch := self._watches.get(job.id):
            watch.hurry()
            self._look(watch)

    def adopt(self, job: Job, upstream_id: str) -> "asyncio.Task[bool]":
        """Record the id of a job that was started here. The result says if that worked."""
        self._watches[job.id] = self._watch_of(job)
        self._adopting.add(job.id)
        adoption = self._spawn(self._adopt(job, upstream_id))
        adoption.add_done_callback(lambda _: self._adopting.discard(job.id))
        return adoption

    def discard(self, job: Job, cost: int) -> "asyncio.Task[bool]":
        """End a job whose start gave no id. The audit line of that call has its cost."""
        return self._spawn(_stored(lambda: self.jobs.retire(job, cost, keep=0)))

    def _watch_of(self, job: Job) -> Watch:
        watch = self._watches.get(job.id)
        return watch if watch and watch.job is job else Watch(job, self.jobs, self._end)

    async def _renew(self) -> None:
        # While the store is away, we go on following the jobs that we had.
        with suppress(StoreError):
            self._watches = {job.id: self._watch_of(job) for job in await self.jobs.follow()}

    async def _look_at_due(self) -> None:
        now = monotonic()
        soon, due = now + FOLLOW_EVERY / 2, []
        for watch in self._watches.values():
            job = watch.job
            if job.lease is None:  # It was retired since the last renewal.
                continue
            if job.has_ended:  # If it is not being ended here, its last follower died meanwhile.
                self._end(job, job.spent)
            elif job.upstream_id is not None:
                if watch.due <= soon or watch.must_cancel:
                    due.append(watch)
            elif not self.jobs.was_opened_here(job) and now > watch.since + ORPHAN_WAIT:
                # The upstream may be running it, but nobody has its id, so its reservation is
                # charged.
                job.status, job.is_estimate = "lost", True
                self._end(job, job.reserved)
        for watch in sorted(due, key=attrgetter("deadline")):
            self._look(watch)

    def _look(self, watch: Watch) -> None:
        job = watch.job
        if watch.is_busy or job.upstream_id is None or job.has_ended or job.id in self._ending:
            return
        contact = self.contacts.of(job)
        if contact is None or contact.takes_look(is_urgent=watch.must_cancel):
            eager.run(self._take_look(watch, contact))

    async def _take_look(self, watch: Watch, contact: Contact | None) -> None:
        watch.is_busy = True
        try:
            await watch.look(contact, len(self._watches) / PROGRESS_WRITES)
        except LeaseLost:  # The next round says whose job it is.
            pass
        finally:
            watch.is_busy = False

    async def _adopt(self, job: Job, upstream_id: str) -> bool:
        while True:
            try:
                return await self.jobs.started(job, upstream_id)
            except StoreError:
                await asyncio.sleep(FOLLOW_EVERY)

    def _end(self, job: Job, cost: int) -> None:
        if job.id in self._adopting:  # A settled job cannot be adopted, so a later look ends it.
            return
        if job.id not in self._ending and not self._is_closed:
            self._ending.add(job.id)
            ending = self._spawn(self._settle_and_audit(job, cost))
            ending.add_done_callback(lambda _: self._ending.discard(job.id))

    async def _settle_and_audit(self, job: Job, cost: int) -> None:
        """The job is retired last, so that a kill can repeat its audit line but never lose it."""
        was_settled = job.has_ended
        if await _stored(lambda: self.jobs.settle(job, cost)):
            self._audit.record_end(self._entry(job, may_repeat=was_settled))
            await self._audit.output.written()
            await _stored(lambda: self.jobs.retire(job, cost))

    def _entry(self, job: Job, *, may_repeat: bool) -> Entry:
        ended_at = job.settled_at or time()
        entry = Entry(ended_at, job.id, self._policy)
        entry.route, entry.tool, entry.caller = job.route, job.tool, job.caller
        entry.team, entry.upstream, entry.credits = job.team, job.upstream, job.spent
        entry.duration_us, entry.hits = int((ended_at - job.opened_at) * 1e6), job.completed
        entry.ended, entry.user = job.status, job.user
        if job.upstream_id:
            entry.job = job.upstream_id
        if job.stopped and job.status != "completed":
            entry.error = f"The job was stopped: {job.stopped}"
        entry.estimated, entry.repeat = job.is_estimate, may_repeat
        return entry

    def _spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


async def _stored(write: Callable[[], Awaitable[None]]) -> bool:
    """Repeat a write until the store answers. False if the job is no longer this replica's."""
    while True:
        try:
            await write()
            return True
        except LeaseLost:
            return False
        except StoreError:
            await asyncio.sleep(FOLLOW_EVERY)


async def _each_round(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        began = monotonic()
        try:
            await work()
        except Exception:
            log.exception("following jobs failed")
        await asyncio.sleep(max(0.05, began + FOLLOW_EVERY - monotonic()))
