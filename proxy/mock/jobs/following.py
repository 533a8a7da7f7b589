"""Status, errors and cancelling. One id works for a crawl and a batch, under either version."""

import re

import msgspec

from proxy import jsontext
from proxy.mock.account import timestamp
from proxy.mock.documents import document
from proxy.mock.exchange import Call, Rejected, crashed
from proxy.mock.jobs.paged import PagedJob
from proxy.mock.schemas.checks import Json
from proxy.mock.schemas.common import with_scheme
from proxy.mock.schemas.fetching import UUID

_PAGES_PER_REPLY = 100
_BYTES_PER_REPLY = 10 << 20


def check_idempotency_key(call: Call) -> None:
    """A key that was used before is refused. It does not get the first reply again."""
    if (key := call.request.headers.get(b"x-idempotency-key")) is None:
        return
    if key in call.board.idempotency_keys or not UUID.fullmatch(key.decode(errors="replace")):
        raise Rejected(409, "Idempotency key already used")
    call.board.idempotency_keys.add(key)


def count_status_call(call: Call) -> None:
    if wait := call.board.count_status_call():
        error = f"Rate limit exceeded. Please retry after {wait}s."
        raise Rejected(429, error, wait, retry_after_seconds=wait)


def check_id(call: Call) -> None:
    if not UUID.fullmatch(call.id):
        raise Rejected(400, "Invalid job ID format. Job ID must be a valid UUID.")


def started(call: Call, job: PagedJob, family: str) -> Json:
    return {"success": True, "id": job.id, "url": _address(call, family, job.id)}


def status(call: Call) -> Json:
    count_status_call(call)
    check_id(call)
    job = _find(call)
    job.polls += 1
    # Firecrawl looks up a cancellation by the id as it was spelt, and all else in lower case.
    state = job.status if call.id == job.id else job.progress
    parameters = call.request.parameters()
    skip = _count(parameters.get("skip", "0"))
    limit = _count(parameters.get("limit", str(_PAGES_PER_REPLY)))
    data = _documents(job, skip, limit)
    reply = {
        "success": state != "failed",
        "status": state,
        "completed": len(job.pages),
        "total": job.total,
        "creditsUsed": -1 if call.account.self_hosted else job.credits,
        "expiresAt": timestamp(job.expires),
        "data": data,
        **({} if call.account.self_hosted else _times(job)),
    }
    if state == "failed":
        return reply | {"error": "The job failed to start."}
    if state != "completed" or job.total > skip + len(data):
        reply["next"] = f"{_address(call, _family(call), call.id)}?skip={skip + len(data)}"
        if "limit" in parameters:
            reply["next"] = f"{reply['next']}&limit={limit}"
    if (job.kind, call.version) == ("crawl", "v2") and state != "scraping" and len(job.pages) <= 1:
        reply["warning"] = f"Only {len(job.pages)} result(s) found. Try crawlEntireDomain=true."
    return reply


def errors(call: Call) -> Json:
    count_status_call(call)
    if (call.version, _family(call)) == ("v2", "crawl"):
        check_id(call)
    return {"errors": _find(call).errors, "robotsBlocked": []}


def cancel(call: Call) -> Json:
    count_status_call(call)
    if call.version == "v2":
        check_id(call)
    try:
        job = _find(call)
        if job.status == "completed":
            raise Rejected(409, "Crawl is already completed")
    except Rejected as rejected:
        del rejected.body["success"]  # This handler's own replies lack the key.
        raise
    job.is_cancelled = True
    return {"status": "cancelled"}


def active(call: Call) -> Json:
    """Every running crawl of the team, with its options. Batches are left out."""
    count_status_call(call)
    crawls = [
        {
            "id": job.id,
            "teamId": "mock",
            "url": with_scheme(job.request["url"]),
            "created_at": timestamp(job.started),
            "options": job.scope,
        }
        for job in call.board.running()
        if isinstance(job, PagedJob) and job.kind == "crawl"
    ]
    return {"success": True, "crawls": crawls}


def _find(call: Call) -> PagedJob:
    if job := call.board.find(call.id, PagedJob):
        return job
    raise Rejected(404, "Job not found")


def _family(call: Call) -> str:
    return "crawl" if call.request.path[4:].lower().startswith(b"crawl") else "batch/scrape"


def _address(call: Call, family: str, name: str) -> str:
    """Made from `Host`, whatever `X-Forwarded-Proto` says."""
    host = call.request.headers.get(b"host", b"localhost").decode(errors="replace")
    return f"http://{host}/{call.version}/{family}/{name}"


def _count(text: str | list[str]) -> int:
    if isinstance(text, list) or not re.fullmatch("[0-9]{1,15}", text):
        raise crashed()
    return int(text)


def _documents(job: PagedJob, skip: int, limit: int) -> list[msgspec.Raw]:
    """The pages that fit in one reply. The first is always sent, however large it is."""
    data: list[msgspec.Raw] = []
    size = 0
    for page in job.pages[skip : skip + limit]:
        encoded = jsontext.encode(document(page))
        size += len(encoded)
        if data and size > _BYTES_PER_REPLY:
            break
        data.append(msgspec.Raw(encoded))
    job.pages_served += len(data)
    return data


def _times(job: PagedJob) -> Json:
    end = job.ended or job.account.clock.now()
    times = {"createdAt": timestamp(job.started), "duration": round(end - job.started, 3)}
    return times | {"completedAt": timestamp(end)} if job.ended else times
