import random

import pytest

from tests.support.operating import HEAD, Metrics
from tests.support.programs import ROOT
from tests.support.upstream import hits, response

POLICY = (
    HEAD
    + """
store: {path: spend.db}
auth: {agents: {mode: api_key, keys: {bot: {secret: k, team: 'the "a\\" team'}}}}
limits: {once: {rate: 1/day}}
routes:
  /v2/search:
    operation: search
    auth: agents
    cache: 1h
    results: {deny_domains: [denied.test]}
    fields: {query: allow, limit: {max: 10}}
  /once: {operation: search, auth: agents, limits: once, fields: [query]}
  /papers/{id}: {operation: paper, auth: agents, fields: [query]}
  /mcp: {auth: agents, tools: {firecrawl_search: {fields: [query]}}}
"""
)
TEAM = 'the "a\\" team'


def call_tool(proxy, name, arguments, method="tools/call"):
    message = {"jsonrpc": "2.0", "id": 1, "method": method}
    message["params"] = {"name": name, "arguments": arguments}
    return proxy.http.post("/mcp", json=message, headers={"X-Api-Key": "k"})


def test_the_metrics_count_what_happened(serve, upstream):
    proxy = serve(POLICY)
    for answer in (hits("https://a.test/"), hits(), hits("https://denied.test/")):
        upstream.answer(answer)
    for query in ("cached", "cached", "nothing", "denied"):
        proxy.search(key="k", query=query)
    proxy.search(key="k", limit=11)
    proxy.search("/once", key="k")
    proxy.search("/once", key="k")
    call_tool(proxy, "firecrawl_search", {"query": "q"})
    metrics = Metrics(proxy)
    expected = [
        ("calls_total", {}, 8),
        ("calls_total", {"route": "/v2/search", "team": TEAM, "status": "200"}, 4),
        ("calls_total", {"route": "/mcp", "tool": "firecrawl_search"}, 1),
        ("refusals_total", {}, 2),
        ("refusals_total", {"code": "INVALID_VALUE", "rule": "fields.limit"}, 1),
        ("refusals_total", {"route": "/once", "rule": "limits.once"}, 1),
        ("cache_total", {"result": "hit"}, 1),
        ("cache_total", {"result": "miss"}, 3),
        ("empty_results_total", {"cause": "upstream"}, 1),
        ("empty_results_total", {"cause": "rules"}, 1),
        ("credits_spent_total", {"team": TEAM}, 10),
        ("credits_saved_total", {"team": TEAM}, 2),
        ("own_seconds_count", {}, 8),
        ("upstream_seconds_bucket", {"le": "+Inf"}, 5),
        ("upstream_up", {"upstream": "firecrawl"}, 1),
        ("policy_info", {"hash": proxy.admin("/policy").json()["hash"]}, 1),
        ("store_up", {}, 1),
        ("calls_in_flight", {}, 0),
    ]
    assert [(name, labels, metrics(name, **labels)) for name, labels, _ in expected] == expected
    lines = proxy.audit(8)
    waited = sum(line["upstream_us"] for line in lines)
    own = sum(line["duration_us"] - line["wait_us"] for line in lines) - waited
    assert (metrics("upstream_seconds_sum"), metrics("own_seconds_sum")) == (
        waited / 1e6,
        own / 1e6,
    )
    manual = (ROOT / "docs" / "reference" / "monitoring.md").read_text()
    ours = [family.name for family in metrics.families if family.name.startswith("firescreen_")]
    assert [name for name in ours if name not in manual] == []


def test_upstream_health_falls_and_recovers(serve, upstream):
    proxy = serve(POLICY)
    for _ in range(5):
        upstream.answer(response({}, 500))
        proxy.search(key="k")
    assert Metrics(proxy)("upstream_up") == 0
    proxy.search(key="k")
    assert Metrics(proxy)("upstream_up") == 1


@pytest.mark.parametrize("status", [401, 402])
def test_an_upstream_that_denies_our_key_is_failing_and_callers_own_keys_say_nothing(
    serve, upstream, status
):
    proxy = serve(
        POLICY.replace("{env: UPSTREAM}", "{env: UPSTREAM}, caller_keys: true")
        .replace("auth: {agents:", "auth: {own: {mode: passthrough}, agents:")
        .replace("    auth: agents\n    cache: 1h", "    auth: [agents, own]")
    )

    def health_after(key, *answers):
        for answer in answers:
            upstream.answer(answer)
            proxy.search(key=key)
        assert not upstream.answers  # so none of the calls was skipped
        return Metrics(proxy)("upstream_up"), proxy.admin("/traffic").json()["upstreams"]

    denials = [response({}, status)] * 6
    assert health_after("fc-own", *denials) == (1, {"firecrawl": True})
    assert health_after("k", *denials) == (0, {"firecrawl": False})
    assert health_after("fc-own", hits(), *denials) == (0, {"firecrawl": False})
    assert health_after("k", hits()) == (1, {"firecrawl": True})
    assert proxy.log.count("keeps answering 401 or 402") == 1


def test_nothing_that_a_caller_chooses_becomes_a_label(serve):
    proxy, generator = serve(POLICY), random.Random(1)

    def series_after(rounds):
        for _ in range(rounds):
            junk = f"junk{generator.getrandbits(48):x}"
            proxy.search(f"/{junk}", key="k")
            proxy.search(key=junk)
            proxy.search(key="k", **{junk: 1})
            proxy.search(key="k", limit=junk)
            proxy.search(key="k", scrapeOptions={junk: 1, "formats": [junk]})
            proxy.search(key="k", headers={"Origin": f"https://{junk}.test"})
            proxy.http.post("/v2/search", content=junk, headers={"X-Api-Key": "k"})
            proxy.http.get(f"/papers/{junk}?{junk}=1", headers={"X-Api-Key": "k"})
            call_tool(proxy, junk, {})
            call_tool(proxy, "firecrawl_search", {junk: 1})
            call_tool(proxy, junk, {}, method=junk)
        return [(each.name, *each.labels.items()) for each in Metrics(proxy).samples]

    first = series_after(1)
    assert series_after(15) == first
    assert len(set(first)) == len(first)
    assert "junk" not in str(first)
