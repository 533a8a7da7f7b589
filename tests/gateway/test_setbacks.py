"""Calls that bring no reply: what they cost, whether they are sent again, and whose fault it is."""

import json
import os
import socket
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest

from proxy.gateway import exchange, health, setbacks
from proxy.gateway.call import HALF_CLOSE_GRACE
from tests.support.pages import SITE, WITH_PAGES, ask, line_of, page, scrape, verdict
from tests.support.programs import ROOT, until
from tests.support.spending import (
    AUTH,
    FOUND,
    Pending,
    arrive,
    failure,
    hold,
    in_flight,
    policy,
    recorded,
)
from tests.support.upstream import CLOSE, response
from tests.surfaces.mcp.rpc import tool_call

POLICY = f"""
version: 1
store: {{path: spend.db}}
upstreams:
  first: {{url: {{env: FIRST}}}}
  second: {{url: {{env: SECOND}}}}
  hasty: {{url: {{env: FIRST}}, timeout: 1500ms}}
  brisk: {{url: {{env: FIRST}}, timeout: 10s}}
{AUTH}
limits:
  budget: {{credits: 100000/month}}
  single: {{concurrent: 1, per: all, wait: 60s}}
x-pages: &pages {{auth: keys, page_content: true, upstream: [first, second], limits: budget}}
routes:
  /scrape: &scrape {{<<: *pages, operation: scrape, fields: [url, waitFor, actions]}}
  /scanned: {{<<: *scrape, fields: {{url: allow, threatProtection: {{fields: [mode]}}}}}}
  /lone: {{<<: *scrape, upstream: first}}
  /hasty: {{<<: *scrape, upstream: [hasty, second]}}
  /brisk: {{<<: *scrape, upstream: brisk}}
  /map: {{<<: *pages, operation: map, upstream: brisk, fields: [url]}}
  /pages: &search
    <<: *pages
    operation: search
    fields: {{query: allow, timeout: allow, scrapeOptions: {{fields: [formats]}}}}
  /brisk-pages: {{<<: *search, upstream: brisk}}
  /v2/search: {{<<: *route, upstream: first, limits: budget}}
  /single: {{<<: *route, upstream: first, limits: [budget, single]}}
  /mcp: {{auth: keys, upstream: first, tools: {{firecrawl_search: {{fields: [query]}}}}}}
"""
HTML = response(b"<html>Welcome</html>")


@pytest.fixture
def own(serve, first, second):
    """A proxy for one test, which may leave its upstream in disgrace."""
    return lambda **env: serve(POLICY, env={"FIRST": first.url, "SECOND": second.url} | env)


def is_up(proxy):
    return 'firescreen_upstream_up{upstream="first"} 1' in proxy.admin("/metrics").text


def charge(proxy, reply):
    line = line_of(proxy, reply)
    return line["credits"], line.get("estimated", False)


@pytest.mark.parametrize(
    ("word", "status", "code"),
    [
        ("dead", 500, "SCRAPE_ALL_ENGINES_FAILED"),
        ("dns", 200, "SCRAPE_DNS_RESOLUTION_ERROR"),
        ("timeout", 408, "SCRAPE_TIMEOUT"),
        ("processing", 408, "SCRAPE_TIMEOUT"),
        ("unsupported", 403, "UNSUPPORTED_SITE"),
        ("blocked", 403, "unsafe_domain_blocked"),
    ],
)
def test_a_sites_failure_is_passed_on_as_firecrawl_gave_it(
    proxy, first, second, word, status, code
):
    url = f"{SITE}?fail={word}"
    reply = scrape(proxy, "/scrape", url=url)
    assert (verdict(reply), len(first.seen), second.seen) == ((status, code), 1, [])
    direct = proxy.http.post(f"{first.url}/v2/scrape", json={"url": url})
    assert reply.json() == direct.json()
    assert reply.headers.get("Retry-After") == direct.headers.get("Retry-After")


@pytest.mark.parametrize(
    ("status", "said", "code"),
    [
        (429, "SCRAPE_SITE_ERROR", "SCRAPE_SITE_ERROR"),
        (408, "CONCURRENCY_QUEUE_TIMEOUT", "CONCURRENCY_QUEUE_TIMEOUT"),
        (408, None, "UPSTREAM_ERROR"),
    ],
)
def test_a_sites_failure_is_never_sent_again(proxy, first, second, status, said, code):
    first.answer(response({"success": False, "error": f"at {SITE}", "code": said}, status))
    reply = scrape(proxy, "/scrape")
    assert (verdict(reply), len(first.seen), second.seen) == ((status, code), 1, [])
    assert SITE in reply.text and SITE not in json.dumps(line_of(proxy, reply))


def test_a_sites_failure_is_known_however_long_its_message(proxy, first, second):
    said = {"success": False, "error": "thrown " * 20_000, "code": "SCRAPE_ACTION_ERROR"}
    first.answer(response(said, 500))
    assert (verdict(scrape(proxy, "/scrape")), second.seen) == ((500, "SCRAPE_ACTION_ERROR"), [])


def test_a_dead_site_asked_for_a_thousand_times_harms_nobody(serve, mock, second, background):
    proxy = serve(POLICY, env={"FIRST": mock().url, "SECOND": second.url})

    def persist(path, word):
        return [verdict(scrape(proxy, path, url=f"{SITE}?fail={word}")) for _ in range(250)]

    loops = [background(persist, path, w) for path in ("/scrape", "/lone") for w in ("dead", "dns")]
    others = []
    while not others or not all(loop.done() for loop in loops):
        others += [scrape(proxy, "/scrape", "bob").status_code, proxy.search(key="cat").status_code]
        assert is_up(proxy)
    assert Counter(each for loop in loops for each in loop.result()) == {
        (500, "SCRAPE_ALL_ENGINES_FAILED"): 500,
        (200, "SCRAPE_DNS_RESOLUTION_ERROR"): 500,
    }
    assert (set(others), second.seen) == ({200}, [])
    until(lambda: recorded(proxy, "keys/ann") == 0)
    assert "keeps failing" not in proxy.log


@pytest.mark.parametrize(
    ("words", "mode", "credits"),
    [("", None, 2), ("", "normal", 2), ("&redirect=b.example", None, 4), ("", "manual-only", 0)],
)
def test_the_scans_of_a_blocked_url_are_counted(proxy, words, mode, credits):
    asks = {"threatProtection": {"mode": mode}} if mode else {}
    reply = scrape(proxy, "/scanned", url=f"{SITE}?fail=blocked{words}", **asks)
    assert (reply.status_code, charge(proxy, reply)) == (403, (credits, False))


def test_the_scan_of_a_fetch_that_crashed_is_counted(proxy, first, second):
    first.answer(failure(500))
    reply = scrape(proxy, "/scanned", threatProtection={"mode": "normal"})
    assert (reply.status_code, second.seen, charge(proxy, reply)) == (502, [], (2, False))


@pytest.mark.parametrize("answer", [failure(504), CLOSE], ids=["timeout", "closes"])
def test_one_callers_sites_cannot_have_the_upstream_skipped_for_others(own, first, answer):
    proxy = own()
    for _ in range(health.FAILURES_TO_SKIP):
        first.answer(answer)
        assert scrape(proxy, "/lone").status_code == 502
    assert not is_up(proxy)
    first.answer(answer)  # Nor does one failure of its own put another caller in that state.
    assert [scrape(proxy, "/lone", "bob").status_code for _ in "12"] == [502, 200]


def test_an_upstream_is_skipped_for_all_once_it_has_failed_several_callers():
    state, failed = health.Health("first"), setbacks.skipped("first")
    failed = replace(failed, is_upstreams_fault=True)
    for number in range(health.FAILURES_TO_SKIP):
        assert state.is_up_for("newcomer")
        for _ in range(health.FAILURES_TO_SKIP):
            state.note(replace(failed, suspect=f"caller{number}"))
        assert not state.is_up_for(f"caller{number}")
    assert not state.is_up_for("newcomer")


@pytest.mark.parametrize("answer", [CLOSE, HTML], ids=["closes", "html"])
def test_an_upstream_that_wastes_credits_gets_one_free_probe_a_second(own, first, answer):
    proxy, began = own(), time.monotonic()
    for _ in range(200):
        first.answer(answer)
    replies = [proxy.search(key="ann") for _ in range(100)]
    until(lambda: proxy.search(key="ann").status_code == 502)  # a probe
    probes = len(first.seen) - health.FAILURES_TO_SKIP
    assert 1 <= probes <= (time.monotonic() - began) / health.PROBE_TIME
    assert [reply.status_code for reply in replies].count(503) >= 96 - probes
    assert not is_up(proxy)
    until(lambda: recorded(proxy) == 2 * health.FAILURES_TO_SKIP)
    first.answers.clear()
    until(lambda: proxy.search(key="ann").status_code == 200)
    assert is_up(proxy) and proxy.search(key="bob").status_code == 200


def test_a_reused_connection_that_dies_at_once_earns_one_more_send(proxy, first):
    proxy.search(key="ann")
    first.answer(CLOSE)
    reply = proxy.search(key="ann")
    assert (reply.status_code, len(first.seen), charge(proxy, reply)) == (200, 3, (2, False))
    assert line_of(proxy, reply)["replayed"] is True


def test_a_reused_connection_that_dies_later_does_not(proxy, first):
    proxy.search(key="ann")
    first.answer(lambda: time.sleep(exchange.MAX_STALE_TIME + 0.1), CLOSE)
    reply = proxy.search(key="ann")
    assert (reply.status_code, len(first.seen), charge(proxy, reply)) == (502, 2, (2, True))


@pytest.mark.parametrize("answer", [CLOSE, failure(500)], ids=["closes", "500"])
def test_a_scrape_that_acts_is_never_sent_twice(proxy, first, second, answer):
    scrape(proxy, "/scrape")
    first.answer(answer)
    reply = scrape(proxy, "/scrape", actions=[{"type": "click", "selector": "#buy"}])
    assert (reply.status_code, len(first.seen), second.seen) == (502, 2, [])


@pytest.mark.parametrize(
    ("path", "steps", "status", "credits"),
    [
        ("/pages", [failure(504)], 502, 312),
        ("/pages", [failure(502)], 502, 12),
        ("/pages", [FOUND[:-5], CLOSE], 502, 12),
        ("/scrape", [failure(504)], 502, 30),
        ("/scrape", [page()[:-5], CLOSE], 502, 1),
        ("/scrape", [HTML], 502, 1),
        ("/hasty", [lambda: time.sleep(3)], 504, 30),
    ],
)
def test_work_that_may_have_been_billed_is_counted_and_does_not_fail_over(
    proxy, first, second, path, steps, status, credits
):
    body = {"query": "q", **WITH_PAGES} if path == "/pages" else {"url": SITE}
    assert ask(proxy, path, **body).status_code == 200  # so that the upstream stays in good health
    first.answer(*steps)
    reply = ask(proxy, path, **body)
    assert (reply.status_code, second.seen, charge(proxy, reply)) == (status, [], (credits, True))


@pytest.mark.parametrize("status", [402, 429, 500, 503])
def test_a_scrape_that_firecrawl_did_not_bill_fails_over(proxy, first, second, status):
    first.answer(failure(status))
    reply = scrape(proxy, "/scrape")
    assert (reply.status_code, len(second.seen), charge(proxy, reply)) == (200, 1, (1, False))


@pytest.mark.parametrize(
    ("path", "fields", "sent", "changed"),
    [
        ("/scrape", {}, {"timeout": 60_000}, None),
        ("/scrape", {"waitFor": 50_000}, {"waitFor": 50_000}, None),
        ("/scrape", {"timeout": 60_000}, {"timeout": 60_000}, None),
        ("/scrape", {"timeout": 300_000}, {"timeout": 60_000}, "timeout=clamped"),
        ("/brisk", {}, {"timeout": 9000}, None),
        ("/brisk", {"timeout": 2000, "waitFor": 1000}, {"timeout": 2000, "waitFor": 1000}, None),
        ("/brisk", {"waitFor": 8000}, {"timeout": 9000, "waitFor": 4500}, "waitFor=clamped"),
        ("/map", {"timeout": 30_000}, {"timeout": 9000}, "timeout=clamped"),
    ],
)
def test_firecrawl_is_told_to_give_up_before_we_do(proxy, first, path, fields, sent, changed):
    reply = scrape(proxy, path, **fields)
    assert (reply.status_code, reply.headers.get("X-Firescreen-Changed")) == (200, changed)
    assert {k: v for k, v in first.seen[0].json.items() if k in ("timeout", "waitFor")} == sent


def test_both_timeouts_of_a_search_are_lowered(proxy, first):
    options = {"formats": ["markdown"], "timeout": 20_000}
    ask(proxy, "/brisk-pages", query="q", timeout=20_000, scrapeOptions=options)
    sent = first.seen[0].json
    assert (sent["timeout"], sent["scrapeOptions"]["timeout"]) == (9000, 9000)


def test_a_slow_site_is_then_its_own_failure_and_free(serve, mock, second):
    text = POLICY.replace("timeout: 10s", "timeout: 3s")
    proxy = serve(text, env={"FIRST": mock().url, "SECOND": second.url})
    reply = scrape(proxy, "/brisk", url=f"{SITE}?slow=20")
    assert (verdict(reply), charge(proxy, reply)) == ((408, "SCRAPE_TIMEOUT"), (0, False))


def test_the_rest_of_a_batch_is_not_sent_for_a_caller_who_left(own, first):
    proxy, release = own(), hold(first)
    body = json.dumps([tool_call("firecrawl_search", n, query="q") for n in range(5)])
    head = f"POST /mcp HTTP/1.1\r\nHost: proxy\r\nX-Api-Key: ann\r\nContent-Length: {len(body)}"
    with socket.create_connection(proxy.address) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        until(lambda: first.seen)
    in_flight(proxy, 1)
    release()
    lines = [(line["code"], line["credits"]) for line in proxy.audit(5)]
    assert (lines, len(first.seen)) == ([(None, 2)] + [("CALLER_GONE", 0)] * 4, 1)


def test_nothing_is_sent_for_a_caller_who_left_while_the_store_stalled(serve, upstream, tmp_path):
    proxy = serve(policy("{credits: 100/day}", f"{{path: {tmp_path / 'spend.db'}}}"))
    with closing(sqlite3.connect(tmp_path / "spend.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        arrive(proxy).leave()
        time.sleep(HALF_CLOSE_GRACE + 0.1)
    [line] = proxy.audit()
    assert (line["code"], line["credits"], upstream.seen) == ("CALLER_GONE", 0, [])
    until(lambda: recorded(proxy) == 0)


def test_no_call_that_outwaits_the_drain_is_sent_and_each_has_its_line(own, first, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import proxy.runtime.serve\nproxy.runtime.serve.DRAIN = 0.5\n"
    )
    proxy, release = own(PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}"), hold(first)
    calls = [Pending(proxy, "/single") for _ in range(6)]
    in_flight(proxy, 6)
    until(lambda: first.seen)
    assert proxy.stop() == 0
    release()
    assert sorted(call.reply().status for call in calls) == [429] * 5 + [504]
    assert sorted(line["credits"] for line in proxy.audit(6)) == [0] * 5 + [2]
    assert len(first.seen) == 1
