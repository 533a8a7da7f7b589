"""Starting a job. Its record is stored before it is sent, and its id before the reply."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from proxy.errors import Refusal
from proxy.firecrawl.fetching import Fetching
from proxy.firecrawl.job_start import JobStart
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.started import id_in
from proxy.gateway.attempt import Attempt
from proxy.gateway.call import Call
from proxy.gateway.exchange import Exchange
from proxy.gateway.jobs.contact import KINDS
from proxy.gateway.jobs.follower import Follower
from proxy.gateway.setbacks import Setback
from proxy.limits.job import Job
from proxy.limits.store import StoreError
from proxy.policy.sending import request_for
from proxy.wire.eager import FAULTS
from proxy.wire.link_errors import LinkError

log = logging.getLogger(__name__)

MAX_STORE_WAIT = 10.0


class InDoubt(Refusal):
    """A start that may have been taken. It is never a 502, which SDKs answer by starting again."""

    def __init__(self, cause: str, rule: str) -> None:
        message = f"{cause}. The job may have started all the same, so it was not sent again"
        super().__init__("UPSTREAM_TIMEOUT", message, rule=rule)


class Starts:
    def __init__(self, exchange: Exchange, follower: Follower) -> None:
        self._exchange, self._follower = exchange, follower

    async def make(self, call: Call, attempt: Attempt) -> Reply | Setback:
        """One attempt, as `Exchange.make` makes it, with a job of its own."""
        job = attempt.job = _record(call, attempt)
        billed = call.entry.credits
        try:
            outcome = await self._exchange.make(call, attempt, None)
        except FAULTS:
            if job.held:
                self._follower.discard(job, call.entry.credits - billed)
            raise
        if isinstance(outcome, Reply):
            call.entry.job = upstream_id = id_in(outcome)
            if isinstance(call.operation, JobStart):
                job.unreported = call.operation.unreported_cost(attempt.sent, outcome)
            await self._adopt(call, job, upstream_id)
            return outcome
        if job.held:  # The next attempt, or the caller's next call, needs its slot and credits.
            await _in_time(self._follower.discard(job, call.entry.credits - billed))
        if outcome.may_be_taken:
            return replace(outcome, refusal=InDoubt(outcome.refusal.message, outcome.refusal.rule))
        return outcome

    async def _adopt(self, call: Call, job: Job, upstream_id: str) -> None:
        adoption = self._follower.adopt(job, upstream_id)
        if not await _in_time(adoption):
            # Nobody will be told its id, so its follower cancels it.
            job.stopped = "the store was away when it started"
            raise InDoubt("The store did not record the job in time", "store")
        if not adoption.result():
            call.entry.credits += job.reserved
            call.entry.estimated = True
            await self._abandon(job, upstream_id)
            raise InDoubt("The job could not be recorded", "store")

    async def _abandon(self, job: Job, upstream_id: str) -> None:
        """Cancel a job that nobody will follow, unless its id is that of another stored job."""
        self._follower.discard(job, job.reserved)
        contact = self._follower.contacts.of(job)
        with suppress(LinkError, Refusal, StoreError):
            other = await asyncio.create_task(self._follower.jobs.find(upstream_id))
            if contact is not None and other is None and KINDS[job.operation].can_cancel:
                answer = await contact.ask("DELETE", structs.replace(job, upstream_id=upstream_id))
                if answer.status == 200:
                    return
        log.error("job %s may be running with nobody to follow it", upstream_id)


def _record(call: Call, attempt: Attempt) -> Job:
    caller, operation, upstream = call.caller, call.operation, attempt.upstream
    job = Job(
        caller=caller.id,
        team=caller.team,
        user=caller.user,
        upstream=upstream.name,
        upstream_url=upstream.url,
        operation=operation.name,
        route=call.endpoint.path,
        tool=call.endpoint.tool,
    )
    sent = request_for(call.endpoint, call.rules, call.values, upstream, {})
    job.list_price = operation.list_price(sent, upstream.api)
    if isinstance(operation, Fetching):
        job.most_pages = sum(operation.pages(sent, upstream.api))
        job.pdf_pages = operation.pdf_cap_in(sent)
    if (kind := operation.job) is not None:
        job.url = sent["url"] if kind.is_listed else ""
        if kind.bound and (kind.bound in call.changes or not call.gave_bound):
            job.bound = sent[kind.bound]
    return job


async def _in_time(task: "asyncio.Task[object]") -> bool:
    """Whether the task has ended. If not, it goes on."""
    done, _ = await asyncio.create_task(asyncio.wait([task], timeout=MAX_STORE_WAIT))
    return bool(done)
