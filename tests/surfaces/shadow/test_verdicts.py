"""What a shadow says of each call."""

import json

import pytest

from tests.auth.support import PUBLIC, ScriptedIssuer, audited, serving
from tests.support import jobs
from tests.support.operating import Metrics
from tests.support.upstream import hits, response
from tests.surfaces.mcp.rpc import message, tool_call

LIVE = """
version: 1
audit: {queries: true}
upstreams: {firecrawl: {url: {env: UPSTREAM}}}
auth:
  keys:
    mode: api_key
    keys:
      ann: {secret: ann, team: red}
      bob: {secret: bob, team: red}
      cat: {secret: cat}
      dan: {secret: dan}
limits: {shut: {rate: 0/hour}}
x-search: &search {operation: search, auth: [keys, none], fields: [query, limit]}
x-scrape: &scrape {operation: scrape, auth: keys, page_content: true, fields: [url]}
routes:
  /same: *search
  /gone: *search
  /red: {<<: *search, only_teams: red}
  /opened: {<<: *search, only_teams: red}
  /limited: {<<: *search, limits: shut}
  /fields:
    <<: *search
    fields: {query: allow, limit: allow, tbs: allow, country: drop, lang: deny}
  /hits: {<<: *search, results: {deny_domains: [old.test]}}
  /scrape: {<<: *scrape, results: {deny_domains: [old.test]}}
  /mcp:
    auth: keys
    tools:
      firecrawl_search: {fields: [query, limit]}
      firecrawl_developer_search: {fields: [query]}
"""
SHADOW = """
version: 1
upstreams: {firecrawl: {url: {env: UPSTREAM}}}
auth:
  keys:
    mode: api_key
    keys:
      ann: {secret: ann, team: red}
      bob: {secret: bob}
      cat: {secret: cat}
      eve: {secret: eve}
limits: {shut: {rate: 0/hour}}
everyone:
  limits: shut
  screens: {codename: {pattern: '(?i)falcon[0-9]+'}, capitals: {pattern: HOSTKEY}}
x-search: &search {operation: search, auth: [keys, none], fields: [query, limit]}
x-scrape: &scrape {operation: scrape, auth: keys, page_content: true, fields: [url]}
routes:
  /same: *search
  /new: *search
  /red: {<<: *search, only_teams: red}
  /opened: *search
  /limited: *search
  /fields:
    <<: *search
    fields: {query: allow, limit: {max: 3, otherwise: clamp}, country: allow, lang: allow}
  /hits: {<<: *search, results: {deny_domains: [new.test], max: 2}}
  /scrape: {<<: *scrape, results: {deny_domains: [new.test], max_chars: 5}}
  /mcp:
    auth: keys
    tools:
      firecrawl_search: {fields: {query: allow, limit: {max: 3}}}
      find: {operation: search, description: d, fields: [query]}
"""


def shadowed(tmp_path_factory, live, shadow):
    path = tmp_path_factory.mktemp("shadow") / "next.yaml"
    path.write_text(shadow)
    return serving(tmp_path_factory, f"{live}shadow: {path}\n")


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with shadowed(tmp_path_factory, LIVE, SHADOW) as proxy:
        yield proxy


def post(proxy, path, body, key="ann"):
    return proxy.http.post(path, json=body, headers={"X-Api-Key": key})


def verdict_in(proxy, line):
    if verdict := line.get("shadow"):
        assert verdict.pop("policy") == proxy.admin("/policy").json()["shadow"]["hash"]
    return line["status"], verdict


def verdict(proxy, *request):
    return verdict_in(proxy, audited(proxy, post(proxy, *request)))


def refused(code, rule):
    return {"code": code, "rule": rule}


ADMITTED = {"admitted": True}


@pytest.mark.parametrize(
    ("path", "key", "fields", "status", "expected"),
    [
        ("/same", "ann", {}, 200, None),
        ("/same", "", {"tbs": "qdr:d"}, 400, None),
        ("/same", "nobody", {}, 401, None),
        ("/nowhere", "ann", {}, 404, None),
        ("/gone", "ann", {}, 200, refused("NOT_FOUND", "routes")),
        ("/new", "ann", {}, 404, ADMITTED),
        ("/new", "ann", {"tbs": "qdr:d"}, 404, refused("FIELD_NOT_ALLOWED", "fields")),
        ("/same", "dan", {}, 200, refused("UNAUTHENTICATED", "auth")),
        ("/same", "eve", {}, 401, ADMITTED),
        ("/red", "ann", {}, 200, None),
        ("/red", "bob", {}, 200, refused("FORBIDDEN", "only_teams")),
        ("/red", "cat", {}, 403, None),
        ("/opened", "cat", {}, 403, ADMITTED),
        ("/limited", "ann", {}, 429, None),
        (
            "/limited",
            "ann",
            {"query": "falcon9"},
            429,
            refused("TEXT_NOT_ALLOWED", "screens.codename"),
        ),
        ("/fields", "ann", {"limit": 2}, 200, None),
        ("/fields", "ann", {"limit": 5}, 200, {"changed": "limit=clamped"}),
        ("/fields", "ann", {"lang": "de"}, 400, ADMITTED),
        ("/fields", "ann", {"country": "de"}, 200, {"changed": "country=forwarded, limit=default"}),
        ("/fields", "ann", {"tbs": "qdr:d"}, 200, refused("FIELD_NOT_ALLOWED", "fields")),
    ],
)
def test_routes_callers_teams_and_fields(proxy, path, key, fields, status, expected):
    assert verdict(proxy, path, {"query": "q"} | fields, key) == (status, expected)


def test_a_large_body_is_judged_only_if_the_live_policy_let_its_caller_in(proxy):
    body = {"query": "q", "origin": "x" * 20_000}
    assert verdict(proxy, "/gone", body) == (200, refused("NOT_FOUND", "routes"))
    assert verdict(proxy, "/same", body, "eve") == (401, None)


def test_what_it_does_not_judge_is_no_difference(proxy):
    proxy.upstream.answer(response({}, 500))
    replies = [
        post(proxy, "/same", {"query": "q"}),
        proxy.http.post("/same", content=b"{"),
        proxy.http.put("/same", json={"query": "q"}),
        proxy.http.post("/same", json={"query": "q"}, headers={"Origin": "https://a.test"}),
    ]
    found = [verdict_in(proxy, audited(proxy, each)) for each in replies]
    assert found == [(502, None), (400, None), (405, None), (403, None)]


@pytest.mark.parametrize(
    ("hosts", "expected", "counted"),
    [
        ("a b", None, None),
        ("a new new", {"removed": 2}, ("removed", "results.deny_domains")),
        ("old new", {"removed": 1, "kept": 1}, ("kept", "results.deny_domains")),
        ("a b c", {"removed": 1}, ("removed", "results.max")),
    ],
)
def test_results(proxy, hosts, expected, counted):
    urls = [f"https://{host}.test/{number}" for number, host in enumerate(hosts.split())]
    proxy.upstream.answer(hits(*urls))
    assert verdict(proxy, "/hits", {"query": "q"}) == (200, expected)
    if counted:
        assert Metrics(proxy)("shadow_total", outcome=counted[0], rule=counted[1]) == 1


@pytest.mark.parametrize(
    ("asked", "ended", "text", "status", "expected"),
    [
        ("a", "a", "short", 200, None),
        ("a", "a", "longer", 200, {"changed": "max_chars=cut"}),
        ("new", "new", "", 200, refused("URL_NOT_ALLOWED", "results.deny_domains")),
        ("a", "new", "", 200, refused("URL_NOT_ALLOWED", "results.deny_domains")),
        ("a", "old", "", 400, ADMITTED),
        ("old", None, "", 400, ADMITTED),
    ],
)
def test_urls_and_pages(proxy, asked, ended, text, status, expected):
    url = f"https://{asked}.test/"
    if ended:
        page = {"markdown": text, "metadata": {"sourceURL": url, "url": f"https://{ended}.test/"}}
        proxy.upstream.answer(response({"success": True, "data": page}))
    assert verdict(proxy, "/scrape", {"url": url}) == (status, expected)


def test_each_message_of_mcp(proxy):
    batch = [
        message("tools/list"),
        tool_call("firecrawl_search", query="q", limit=2),
        tool_call("firecrawl_search", query="q", limit=5),
        tool_call("firecrawl_developer_search", query="q"),
        tool_call("find", query="q"),
        tool_call("unknown"),
    ]
    last = audited(proxy, post(proxy, "/mcp", batch))["request_id"]
    assert verdict(proxy, "/mcp", batch[0], "dan") == (200, refused("UNAUTHENTICATED", "auth"))
    assert [verdict_in(proxy, each) for each in proxy.audit() if each["request_id"] == last] == [
        (200, None),
        (200, None),
        (200, refused("INVALID_VALUE", "fields.limit")),
        (200, refused("NOT_FOUND", "tools")),
        (404, ADMITTED),
        (404, None),
    ]


def test_jobs_and_their_pages(serve, mock, tmp_path):
    firecrawl = mock()
    stricter = {"rules": "results: {deny_domains: [b.example.com]}", "limit": "{max: 2}"}
    shadow = jobs.policy(firecrawl, **stricter).replace("/v1/crawl", "/other")
    (tmp_path / "next.yaml").write_text(shadow)
    ann = jobs.Client(proxy := serve(jobs.policy(firecrawl) + "shadow: ../next.yaml\n"))
    urls = ["https://a.example.com/", "https://b.example.com/"]
    crawl, batch = ann.crawl(limit=2), ann.post("/v2/batch/scrape", urls=urls)
    status = f"/v2/batch/scrape/{batch.json()['id']}"
    assert len(ann.pages(status)) == len(ann.pages(crawl)) == 2
    replies = [
        batch,
        ann.get(status),
        ann.get(crawl),
        ann.get("/v2/crawl/active"),
        jobs.Client(proxy, "bob").get(crawl),
        ann.get(crawl.replace("v2", "v1")),
        ann.post("/v2/crawl", url=urls[0], limit=3),
    ]
    ids = [each.headers["X-Request-Id"] for each in replies]
    audited(proxy, replies[-1])
    assert [verdict_in(proxy, each) for each in proxy.audit() if each["request_id"] in ids] == [
        (200, {"changed": "urls=dropped"}),
        (200, {"removed": 1}),
        (200, None),
        (200, None),
        (404, None),
        (200, refused("NOT_FOUND", "routes")),
        (200, refused("INVALID_VALUE", "fields.limit")),
    ]


def test_the_tools_that_come_with_a_job_tool(serve, mock, tmp_path):
    firecrawl = mock()
    tool = "{firecrawl_batch_scrape: {page_content: true, fields: [urls]}}"
    routes = f"  /mcp: {{auth: keys, tools: {tool}}}\n  /too: {{auth: keys, tools: {tool}}}"
    live = jobs.policy(firecrawl, routes=routes)
    shadow = live.replace("[urls]}", "[urls], results: {deny_domains: [b.example.com]}}", 1)
    shadow = shadow.replace(tool, "{firecrawl_search: {fields: [query]}}")
    (tmp_path / "next.yaml").write_text(shadow)
    ann = jobs.Client(proxy := serve(live + "shadow: ../next.yaml\n"))
    job = ann.start("/v2/batch/scrape", urls=["a.example.com", "b.example.com"])
    ann.ended(job)
    check = tool_call("firecrawl_check_batch_status", id=job.rpartition("/")[2])
    assert verdict(proxy, "/mcp", check) == (200, {"removed": 1})
    assert verdict(proxy, "/too", check) == (200, refused("NOT_FOUND", "tools"))


def test_text_that_its_screens_match_is_in_no_output(proxy):
    requests = [
        ("/same", {"query": "about Falcon77"}),
        ("/same", {"query": "about Falcon%377"}),
        ("/gone", {"query": "about Falcon77"}),
        ("/same", {"query": "about Falcon77"}, "dan"),
        ("/fields", {"query": "about Falcon77", "tbs": "qdr:d"}),
        ("/same", {"query": "q", "Falcon77": 1}),
        ("/same", {"query": "q", "x" * 73 + "Falcon77": 1}),
        ("/scrape", {"url": "https://HOSTKEY.test/"}),
        ("/mcp", tool_call("firecrawl_search", query="about Falcon77")),
        ("/mcp", tool_call("firecrawl_search", query="q", Falcon77=1)),
        ("/mcp", message("Falcon77")),
        ("/same", {"query": "about kestrels"}),
    ]
    lines = [audited(proxy, post(proxy, *each)) for each in requests]
    assert lines[0]["shadow"]["rule"] == "screens.codename"
    assert lines[-1]["query"] == lines[-1]["outbound"]["query"] == "about kestrels"
    pages = [proxy.admin(each).text for each in ("/metrics", "/policy", "/refusals", "/shadow")]
    for output in (json.dumps(lines), proxy.log, *pages):
        assert "falcon" not in output.lower() and "hostkey" not in output.lower()


def test_only_keys_are_labels(proxy):
    for key in ("cat", "cat", ""):
        post(proxy, "/gone", {"query": "q"}, key)
    metrics, labels = Metrics(proxy), {"outcome": "refused", "rule": "routes"}
    assert metrics("shadow_total", caller="keys/cat", **labels) == 2
    assert metrics("shadow_total", caller="none/*", **labels) == 1
    rows = proxy.admin("/shadow", params={"find": "none/ routes"}).json()["rows"]
    assert [(each["caller"], each["count"]) for each in rows] == [("none/127.0.0.1", 1)]


def test_a_token_is_judged_without_asking_its_issuer_again(tmp_path_factory):
    issuer = ScriptedIssuer()
    live = f"""
version: 1
public_url: {PUBLIC}
upstreams: {{firecrawl: {{url: {{env: UPSTREAM}}}}}}
auth: {{sso: {{mode: introspection, issuer: "{issuer.url}", bearer: b}}}}
routes:
  /a: {{operation: search, auth: sso, fields: [query]}}
"""
    shadow = live.replace("auth: sso,", "auth: sso, scopes: [search],")
    shadow += "  /new: {operation: search, auth: sso, fields: [query]}\n"
    calls = [("/a", issuer.opaque(scope="search")), ("/a", issuer.opaque()), ("/a", "junk")]
    with shadowed(tmp_path_factory, live, shadow) as proxy:
        found = [verdict(proxy, path, {"query": "q"}, key) for path, key in calls]
        assert verdict(proxy, "/new", {"query": "q"}, issuer.opaque()) == (404, None)
    issuer.stop()
    assert found == [(200, None), (200, refused("FORBIDDEN", "scopes")), (401, None)]
    assert len(issuer.asked()) == 3
