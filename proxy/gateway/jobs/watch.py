"""Following one job: look at it, keep its reservation ahead of its spend, and stop or settle it."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, time

from proxy.errors import Refusal
from proxy.firecrawl.shapes.status import CANCELLED, ENDED, Status
from proxy.gateway.jobs.contact import KINDS, Contact
from proxy.gateway.jobs.forecast import LOOK_EVERY, Forecast
from proxy.gateway.jobs.tally import Tally
from proxy.limits.job import Job
from proxy.limits.jobs import Grant, Jobs
from proxy.limits.store import StoreError
from proxy.wire.link_errors import LinkError

log = logging.getLogger(__name__)

FIRST_LOOK = 1.0
MAX_UNSEEN = 24 * 3600.0
MAX_MISSES = 2  # One 404 may be a slip of Firecrawl's database, while the job bills on.
MAX_PATIENCE = 60.0  # between looks at a job that is in no danger, while status calls are scarce
SAVE_EVERY = 600.0  # so that the record says when a quiet job was last seen
# Pages that are in flight at a cancellation still bill. Seconds to wait for the next of them:
KNOWN_IN_FLIGHT = 65.0
MAYBE_IN_FLIGHT = 5.0  # before its first page, a crawl says nothing of what it is fetching

_OVER_LIST = "its pages cost more than their list price"


class Watch:
    """`look` may raise `LeaseLost`. It calls `end` with the job and its final cost."""

    def __init__(self, job: Job, jobs: Jobs, end: Callable[[Job, int], None]) -> None:
        self.job = job
        self.is_busy = False
        self.since = monotonic()
        self.due = self.since + min(FIRST_LOOK, max(0.0, job.opened_at + FIRST_LOOK - time()))
        self.deadline = self.due  # when calls are scarce, the earliest deadline goes first
        self._jobs, self._end, self._kind = jobs, end, KINDS[job.operation]
        self._tally, self._forecast = Tally(job), Forecast(job)
        # The largest reservation that its budgets had room for, when the store last answered.
        self._most = job.reserved if job.budgets else math.inf
        self._saved_state: object = None
        self._saved_progress: object = None
        self._saved_at = self._cancel_at = -math.inf
        self._changed_at = self.since

    @property
    def must_cancel(self) -> bool:
        """A cancellation is repeated at each look, until the job is seen to have ended."""
        job = self.job
        if not (job.stopped or job.cancel_request) or job.status in ENDED:
            return False
        return self._kind.can_cancel and monotonic() >= self._cancel_at

    def hurry(self) -> None:
        self.due = self.deadline = -math.inf

    async def look(self, contact: Contact | None, save_after: float) -> None:
        """Progress that changes no reservation is stored only every `save_after` seconds."""
        job, began = self.job, monotonic()
        self.due, self.deadline = began + LOOK_EVERY, math.inf
        try:
            if contact is not None:
                await self._look(contact, save_after)
        except (LinkError, Refusal) as error:
            log.debug("job %s cannot be seen: %s", job.upstream_id, error)
        finally:
            patience = min(MAX_PATIENCE, self._forecast.seconds_until(self._most) / 2)
            self.deadline = min(self.deadline, began + patience)
        if time() > (job.seen_at or job.opened_at) + MAX_UNSEEN:
            self._give_up("unseen", is_spend_known=False)

    async def _look(self, contact: Contact, save_after: float) -> None:
        job = self.job
        if self.must_cancel:
            await self._cancel(contact)
        if (status := await self._tally.update(contact)) is None:
            if self._tally.misses >= MAX_MISSES:
                is_recent = time() < (job.seen_at or 0) + 2 * MAX_PATIENCE
                self._give_up("forgotten", is_spend_known=is_recent and job.spent > 0)
            return
        self._note(status)
        if status.state in ENDED and not self._may_still_bill():
            await self._tally.count_failures(contact)
            is_known = status.reply.credits is not None or bool(job.pages_read)
            job.is_estimate = not is_known
            self._settle(is_spend_known=is_known)
            return
        await self._keep_ahead(save_after)
        if self.must_cancel:
            await self._cancel(contact)
        if status.state == CANCELLED and monotonic() < self._changed_at + LOOK_EVERY:
            self.hurry()  # Its caller may be waiting for its slot.

    def _note(self, status: Status) -> None:
        job = self.job
        if (status.state, status.completed) != (job.status, job.completed):
            self._changed_at = monotonic()
        job.status, job.completed, job.total = status.state, status.completed, status.total
        job.seen_at = time()
        self._forecast.note(job.seen_at)

    async def _keep_ahead(self, save_after: float) -> None:
        """Store what has changed. If its budgets cannot take the job's next looks, stop it."""
        job, forecast, now = self.job, self._forecast, monotonic()
        is_stopping = job.stopped is not None or job.status in ENDED
        wanted = max(job.reserved, job.spent) if is_stopping else forecast.wanted()
        state, progress = (job.status, job.stopped), (job.completed, job.total, job.spent)
        interval = SAVE_EVERY if progress == self._saved_progress else save_after
        is_saved = state == self._saved_state and now < self._saved_at + interval
        if is_saved and wanted == job.reserved:
            return
        if (grant := await self._reserve(wanted)) is None:
            # The store is away but Firecrawl bills on, so go by how the budgets last stood.
            if wanted > self._most and not is_stopping:
                job.stopped = f"{_OVER_LIST}, and the store that counts its budgets was away"
            return
        self._saved_state, self._saved_progress, self._saved_at = state, progress, now
        self._most = math.inf if grant.left is None else job.reserved + grant.left
        if grant.full is None or is_stopping:
            return
        if grant.full.is_passing and job.reserved >= forecast.wanted(looks=1):
            self.hurry()  # Calls in flight end soon, and usually cost less than they hold.
            return
        limit, figure = grant.full.claim.limit, grant.full.claim.figure
        budget = f"the limit {limit.name} ({limit.describe(figure)})"
        job.stopped = f"{_OVER_LIST}, and {budget} has too little left"
        self._jobs.note_cancelled(grant.full)

    async def _reserve(self, credits: int) -> Grant | None:
        """None if the store is away. A store that is known to be away is not waited for."""
        with suppress(StoreError):
            return await self._jobs.reserve(self.job, credits) if self._jobs.is_up else None
        return None

    async def _cancel(self, contact: Contact) -> None:
        job = self.job
        job.stopped = job.stopped or job.cancel_request
        if self._jobs.is_up:  # Its caller should find the reason beside the new status.
            with suppress(StoreError):
                await self._jobs.save(job)
        self._cancel_at = monotonic() + LOOK_EVERY / 2
        await contact.ask("DELETE", job)

    def _may_still_bill(self) -> bool:
        job, quiet = self.job, monotonic() - self._changed_at
        if job.status != CANCELLED or not self._kind.shape.has_groups:
            return False
        if job.total > job.completed:
            return quiet < KNOWN_IN_FLIGHT
        return job.total == 0 and quiet < MAYBE_IN_FLIGHT

    def _give_up(self, status: str, *, is_spend_known: bool) -> None:
        self.job.status, self.job.is_estimate = status, True
        self._settle(is_spend_known=is_spend_known)

    def _settle(self, *, is_spend_known: bool) -> None:
        job = self.job
        self._end(job, job.spent if is_spend_known else max(job.spent, job.reserved))
