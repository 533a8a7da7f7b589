"""What a start sends, and that it is never sent twice."""

import time

import pytest

from tests.gateway.jobs.conftest import Caller
from tests.gateway.jobs.stand_in import StandIn, id_of
from tests.support import jobs
from tests.support.programs import free_port
from tests.support.spending import failure, recorded
from tests.support.upstream import CLOSE, response

# What the first upstream does with a start. Each may have begun, and costs the list price.
IN_DOUBT = {
    "dropped": [CLOSE],
    "broken-off": [response({"success": True, "id": "a"})[:-5], CLOSE],
    "too-slow": [lambda: time.sleep(3)],
    "no-id": [response({"success": True})],
    "bad-id": [response({"success": True, "id": "../search"})],
    "bad-gateway": [failure(502)],
    "gateway-timeout": [failure(504)],
    "crashed": [failure(500)],
    "unavailable": [failure(503)],
}
STARTS = {
    "/v2/crawl": lambda mark: {"url": f"example.com/{mark}", "limit": 7},
    "/v2/agent": lambda mark: {"prompt": mark, "maxCredits": 7},
}


@pytest.fixture
def spare():
    server = StandIn()
    yield server
    server.stop()


def with_spare(first_url, spare, **settings):
    both = f'{{main: {{url: "{first_url}", timeout: 2s}}, spare: {{url: "{spare.url}"}}}}'
    text = jobs.policy(spare, rules="upstream: [main, spare]", **settings)
    return text.replace(f'{{main: {{url: "{spare.url}"}}}}', both)


@pytest.mark.parametrize("path", STARTS)
def test_a_start_in_doubt_is_a_504_and_is_sent_nowhere_again(serve, firecrawl, spare, path):
    caller = Caller(serve(with_spare(firecrawl.url, spare, jobs=1)))
    for mark, steps in IN_DOUBT.items():
        # This shows that the slot is free, keeps the upstream healthy, and leaves a connection.
        caller.ended(caller.crawl("pages=1&late=0"))
        before = recorded(caller.proxy)
        firecrawl.once("POST", mark, *steps)
        reply = caller.post(path, **STARTS[path](mark))
        assert (reply.status_code, len(firecrawl.asked("POST", mark))) == (504, 1), mark
        assert recorded(caller.proxy) - before == 7, mark
    assert not spare.seen


def test_a_start_fails_over_where_it_was_surely_not_taken(serve, firecrawl, spare):
    caller = Caller(serve(with_spare(firecrawl.url, spare, jobs=1, credits=130)))

    def runs_on_the_spare():
        job = caller.crawl()
        assert len(caller.pages(job)) == spare.job(job)["credits"] == 10
        assert not firecrawl.asked("GET", id_of(job))

    for refusal in (429, 402):
        firecrawl.once("POST", "/v2/crawl", failure(refusal))
        runs_on_the_spare()
    assert caller.proxy.reload(with_spare(f"http://127.0.0.1:{free_port()}", spare, credits=130))
    runs_on_the_spare()
    assert recorded(caller.proxy) == 30


def test_a_start_that_is_refused_holds_nothing(caller, cloud):
    cloud.once("POST", "refused", failure(400))
    assert caller.post("/v2/crawl", url="example.com/refused").status_code == 400
    assert caller.post("/v2/crawl", url="example.com?fail=unsupported").status_code == 403
    assert caller.post("/v2/crawl", url="example.com/dear", limit=1001).status_code == 402
    assert (recorded(caller.proxy, caller.name), cloud.asked("POST", "/dear")) == (0, [])


SCANNED = """
  /scanned/batch:
    <<: *batch
    fields: {urls: allow, ignoreInvalidURLs: allow, threatProtection: {fields: [mode]}}
  /scanned/agent: {<<: *job, operation: agent, roams: true, fields: [prompt, urls]}
"""


def test_the_scans_of_blocked_starting_urls_are_counted(ann, firecrawl):
    caller, urls = ann(routes=SCANNED), ["https://a.example/", "https://b.example/?fail=blocked"]
    for path, body, credits in (
        ("/v2/crawl", {"url": urls[1]}, 2),
        ("/scanned/batch", {"urls": urls, "ignoreInvalidURLs": False}, 6),
        ("/scanned/agent", {"prompt": "p", "urls": urls}, 10),
    ):
        reply = caller.post(path, **body)
        assert (reply.status_code, reply.json()["code"]) == (403, "unsafe_domain_blocked")
        assert recorded(caller.proxy) == firecrawl.account()["credits"] == credits
    job = caller.start("/scanned/batch", urls=urls, threatProtection={"mode": "normal"})
    assert caller.end_of(job)["credits"] == 5
    assert recorded(caller.proxy) == firecrawl.account()["credits"] == 15
    reply = caller.post("/scanned/batch", urls=urls[1:], threatProtection={"mode": "normal"})
    assert reply.status_code == 400
    assert recorded(caller.proxy) == firecrawl.account()["credits"] == 17


def test_starts_that_keep_crashing_stop_no_other_caller(ann, firecrawl):
    caller = ann()
    firecrawl.on("POST", "/v2/agent", lambda seen: [failure(500)])
    statuses = [caller.post("/v2/agent", prompt="p", maxCredits=7).status_code for _ in range(7)]
    assert statuses[:5] == [504] * 5
    Caller(caller.proxy, "bob").crawl()


def test_the_list_price_is_in_the_store_before_the_start_is_sent(caller, cloud):
    held = []
    cloud.on("POST", "durable", lambda seen: held.append(recorded(caller.proxy, caller.name)))
    caller.start("/v2/crawl", url="example.com/durable", limit=70)
    assert held == [70]


def test_a_job_stays_with_its_upstream_across_a_reload(ann, firecrawl, spare):
    caller = ann()
    job = caller.crawl("slow=0.3")
    assert caller.proxy.reload(jobs.policy(spare))
    later = caller.crawl()
    assert [len(caller.pages(each)) for each in (job, later)] == [10, 10]
    assert not spare.asked("GET", id_of(job)) + firecrawl.asked("GET", id_of(later))


def test_refused_urls_are_dropped_and_listed_and_a_repeat_is_sent_once(caller, cloud):
    good = ["example.com/a", "HTTP://EXAMPLE.com/a", "https://example.com/b?fail=unsupported"]
    refused = ["bad.example/x", "http://intranet/", "mailto:a", "http://a b/"]
    started = caller.post("/strict/batch", urls=good + refused).json()
    assert started["invalidURLs"] == [*refused, good[2]]
    assert cloud.job(started["id"])["request"]["urls"] == ["http://example.com/a", good[2]]
    assert caller.post("/strict/batch", urls=refused[:2]).json()["code"] == "URL_NOT_ALLOWED"


def test_a_prompt_cannot_widen_a_crawl(caller, cloud):
    job = caller.crawl("pages=500&host=elsewhere.example@2", prompt="everything")
    pages = caller.pages(job)
    assert len(pages) == cloud.job(job)["request"]["limit"] == 100
    assert "elsewhere" not in str(pages[1:])


@pytest.mark.parametrize(("depth", "pages"), [(0, 1), (1, 6), (2, 10)])
def test_max_depth_leaves_out_deeper_paths(caller, depth, pages):
    assert len(caller.pages(caller.crawl(path="/v1/crawl", maxDepth=depth))) == pages
