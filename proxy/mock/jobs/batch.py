"""Starting a batch of scrapes, or adding to one."""

from proxy.mock import pages, prices
from proxy.mock.exchange import Call, Rejected, valid
from proxy.mock.jobs import following
from proxy.mock.jobs.paged import PagedJob
from proxy.mock.schemas import common
from proxy.mock.schemas import fetching as schemas
from proxy.mock.schemas.checks import Json
from proxy.mock.schemas.options import as_v2
from proxy.mock.web import Place


def start(call: Call) -> Json:
    if call.version == "v1":  # v2 ignores the header here.
        following.check_idempotency_key(call)
    body = call.body()
    is_lenient = body.get("ignoreInvalidURLs") is True
    valid(body, (schemas.LENIENT_BATCH if is_lenient else schemas.BATCH)[call.version])
    urls: list[str] = []
    invalid: list[str] = []
    for url in body["urls"]:
        is_invalid = common.url(url) or Place.at(url).words.get("fail") == "unsupported"
        (invalid if is_invalid else urls).append(url)
    ignores_invalid = body.get("ignoreInvalidURLs", call.version == "v2")
    if invalid and not ignores_invalid:
        raise pages.FAILURES["unsupported"].rejected()
    if not ignores_invalid:
        pages.refuse_blocked_start(call.account, urls, body)
    blocked = dict.fromkeys(url for url in urls if pages.is_blocked(Place.at(url), body))
    call.account.credits += prices.scans_of_block(body, len(blocked))
    urls, invalid = [url for url in urls if url not in blocked], [*invalid, *blocked]
    if not urls:
        raise Rejected(400, "No valid URLs provided")

    if "appendToId" not in body:
        job = PagedJob(call.account, "batch_scrape", body, Place.at(urls[0]))
    elif (found := call.board.find(body["appendToId"], PagedJob)) and found.kind != "crawl":
        job = found
    else:
        raise Rejected(404, "Job not found")
    job.add(urls, as_v2(body, call.version))
    call.board.schedule(job)
    reply = following.started(call, job, "batch/scrape")
    return reply | {"invalidURLs": invalid} if ignores_invalid else reply
