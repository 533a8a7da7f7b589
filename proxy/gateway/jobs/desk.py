"""What a caller may ask about a job: its status, its failed pages, and to cancel it.

All callers share one Firecrawl account, which would let any of them see any job. So each question
is first put to the store, and one about another caller's job goes no further.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple, TypeVar

from proxy import jsontext
from proxy.errors import Refusal
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.failures import FAILURES
from proxy.firecrawl.shapes.pdf_warnings import add_warning, warn_of_cut_pdfs
from proxy.firecrawl.shapes.reply import UNREADABLE, Reply
from proxy.firecrawl.shapes.shape import Results
from proxy.firecrawl.shapes.started import is_job_id
from proxy.firecrawl.shapes.status import ENDED, Status
from proxy.gateway.call import Call
from proxy.gateway.jobs.contact import KINDS, Contact
from proxy.gateway.jobs.follower import Follower
from proxy.gateway.jobs.polls import NoTurn, Patience, Polls
from proxy.limits.job import Job
from proxy.limits.store import StoreError
from proxy.policy.model import Endpoint, Policy
from proxy.policy.rules.results.max_hits import MaxHits
from proxy.policy.rules.results.rule import tighter
from proxy.policy.rules.results.rules import ResultRules

T = TypeVar("T")

MAX_SETTLING = 3.0  # seconds for which a reply that shows a job's end waits for its settlement
MAX_STORE_WAIT = 5.0
RUNNING_PATIENCE = 2.0
_USUAL = Patience()


class Report(NamedTuple):
    """A status, with the rules applied and no `next`. Its pages may still be bytes."""

    envelope: Values
    skips: list[int]  # for each of its pages, the `skip` that begins with that page
    skip_after: int | None  # where the finished pages go on, if they do

    @property
    def has_ended(self) -> bool:
        return self.envelope["status"] in ENDED


class Desk:
    def __init__(self, policy: Policy, follower: Follower, polls: Polls) -> None:
        self._policy, self._follower, self._polls = policy, follower, polls

    async def find(self, call: Call, endpoints: list[Endpoint], id: str) -> tuple[Job, Endpoint]:
        """The caller's job, and the first of these endpoints that can read its kind."""
        job = await _from_store(self._follower.jobs.find, id) if is_job_id(id) else None
        if job is not None and _is_own(job, call):
            for endpoint in endpoints:
                if type(endpoint.operation.shape) is type(KINDS[job.operation].shape):
                    endpoint.rules_for(call.caller.team)  # It refuses a team that may not call.
                    call.entry.job = id.lower()
                    return job, endpoint
        raise Refusal("NOT_FOUND", "Job not found", rule="jobs")

    async def running(self, call: Call, endpoint: Endpoint) -> list[Job]:
        """The caller's running jobs. A keyless one gets none, as many may share its address."""
        endpoint.rules_for(call.caller.team)
        if call.caller.owner is None:
            return []
        jobs = await _from_store(self._follower.jobs.running, call.caller.id)
        name = endpoint.operation.name
        return [
            job
            for job in jobs
            if job.operation == name and job.upstream_id and job.status not in ENDED
            if _is_own(job, call)
        ]

    async def status(
        self,
        call: Call,
        endpoint: Endpoint,
        job: Job,
        skip: int,
        limit: int | None,
        patience: Patience = _USUAL,
    ) -> Report:
        rules, shape = self._rules(call, endpoint, job), KINDS[job.operation].shape
        most = batch = tighter(limit, rules[MaxHits].most)
        while True:
            status = await self._ask(call, job, skip, batch, patience)
            results = rules.apply(_with_pdf_warnings(job, status.reply), {"max": most})
            kept = results.kept.get("data", range(len(status.reply.groups.get("data", ()))))
            read, after = status.reply.hits, status.skip_after(skip)
            if results.is_cut_short:  # The pages that are held back come with `next`.
                read = kept[-1] + 1
                results.removed, after = read - len(kept), skip + read
            _note(call, results, read)
            # Some clients stop paging at an empty reply. So if the rules left no page, read on.
            if kept or after is None or call.request.peer.gone:
                break
            skip, batch = after, None
        if status.state in ENDED:
            job = await self._settled(call, job)
        envelope = shape.envelope(results, opens_hits=False)
        envelope.pop("next", None)
        for warning in _warnings(job, status):
            add_warning(envelope, warning)
        return Report(envelope, [skip + position for position in kept], after)

    async def failures(self, call: Call, endpoint: Endpoint, job: Job) -> Results:
        rules = self._rules(call, endpoint, job)
        answer = await self._polls.get(call, self._contact(job), job, "/errors", _USUAL)
        results = rules.apply(FAILURES.read(answer.body), {})
        _note(call, results, results.reply.hits)
        return results

    async def cancel(self, call: Call, job: Job, patience: Patience = _USUAL) -> bytes:
        """Cancel the job, and return the body of Firecrawl's reply."""
        if not KINDS[job.operation].can_cancel:
            message = f"Firecrawl cannot cancel a job of {job.operation}"
            raise Refusal("METHOD_NOT_ALLOWED", message, rule="method", headers="Allow: GET\r\n")
        answer = await self._polls.delete(call, self._contact(job), job, patience)
        await self._settled(call, job)
        try:
            return jsontext.encode(jsontext.decode_reply(jsontext.as_utf8(answer.body)))
        except UNREADABLE:
            raise self._contact(job).refusal(answer) from None

    def _rules(self, call: Call, reader: Endpoint, job: Job) -> ResultRules:
        """Both endpoints' rules, so that a looser one cannot show what a stricter one hides."""
        route = self._policy.routes.get(job.route)
        starter = route and (route.tools.get(job.tool) if job.tool else route.endpoint)
        if not starter or starter.operation.name != job.operation:
            message = "The route that started this job is gone, so its results are not served"
            raise Refusal("FORBIDDEN", message, rule="routes")
        rules = starter.rules_for(call.caller.team).results
        return (
            rules if reader is starter else rules.plus(reader.rules_for(call.caller.team).results)
        )

    def _contact(self, job: Job) -> Contact:
        if (contact := self._follower.contacts.of(job)) is None:
            message = "The upstream that took this job is no longer in the policy"
            raise Refusal("UPSTREAM_ERROR", message, rule="upstreams")
        return contact

    async def _ask(
        self, call: Call, job: Job, skip: int, limit: int | None, patience: Patience
    ) -> Status:
        shape, paging = KINDS[job.operation].shape, {"skip": skip, "limit": limit}
        query = "&".join(f"{name}={n}" for name, n in paging.items() if n and shape.has_groups)
        # A running job's figures are in its record, so such a poll need not wait long for a turn.
        can_use_record = not (skip or job.has_ended or job.status in ENDED)
        if can_use_record:
            patience = Patience(RUNNING_PATIENCE, patience.in_all)
        try:
            rest = f"?{query}" if query else ""
            answer = await self._polls.get(call, self._contact(job), job, rest, patience)
        except NoTurn:
            if not can_use_record:
                raise
            return shape.read_status(
                jsontext.encode(shape.running(job.completed, job.total, job.spent))
            )
        return shape.read_status(answer.body)

    async def _settled(self, call: Call, job: Job) -> Job:
        """Wait for the job's settlement, so that its slot is free for its caller's next job."""
        if job.has_ended or job.status in ENDED:
            return job
        began, jobs = monotonic(), self._follower.jobs
        self._follower.hurry(job)
        with suppress(StoreError):
            while not job.has_ended and (waited := monotonic() - began) < MAX_SETTLING:
                await asyncio.create_task(asyncio.sleep(min(0.25, 0.01 + waited)))
                fresher = await asyncio.create_task(jobs.find(job.upstream_id or ""))
                job = fresher or job
        call.entry.wait_us += int((monotonic() - began) * 1e6)
        return job


def _is_own(job: Job, call: Call) -> bool:
    """A service that names no user sees the jobs of all its users."""
    return job.caller == call.caller.id and call.caller.user in (None, job.user)


def _with_pdf_warnings(job: Job, reply: Reply) -> Reply:
    shape, most = KINDS[job.operation].shape, job.pdf_pages
    return reply if most is None else warn_of_cut_pdfs(shape, reply, most)


def _note(call: Call, results: Results, hits: int) -> None:
    call.results = results
    call.entry.removed += results.removed
    if hits > results.removed:  # A poll with no pages yet must not count as an empty result.
        call.entry.hits = hits - results.removed


def _warnings(job: Job, status: Status) -> list[str]:
    kind, warnings = KINDS[job.operation], []
    if job.stopped and status.state in ENDED and status.state != "completed":
        warnings.append(f"The job was cancelled: {job.stopped}.")
    used = status.completed + job.failed if kind.shape.has_groups else status.reply.credits or 0
    if job.bound is not None and used >= job.bound:
        warnings.append(
            f"The job reached the {kind.bound} of {job.bound} that this server gave it, so it may"
            " be incomplete."
        )
    return warnings


async def _from_store(read: Callable[[str], Coroutine[Any, Any, T]], key: str) -> T:
    """Retry through a short outage, such as a failover, since a 503 makes an SDK abandon a job."""
    until = monotonic() + MAX_STORE_WAIT
    while True:
        try:
            return await asyncio.create_task(read(key))
        except StoreError:
            if monotonic() > until:
                message = "The store that holds jobs is not available; try again shortly"
                raise Refusal("UNAVAILABLE", message, rule="store", retry_after=1) from None
        await asyncio.create_task(asyncio.sleep(0.25))
