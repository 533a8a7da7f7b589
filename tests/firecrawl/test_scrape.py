"""Scrapes and maps over REST: their fields, what comes back, and what callers must not share."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import pytest

from proxy.errors import Failure
from tests.support.pages import SITE, WITH_PAGES, ask, line_of, page, scrape, verdict
from tests.support.spending import AUTH
from tests.support.upstream import response

POLICY = f"""
version: 1
upstreams: {{main: {{url: {{env: FIRST}}}}}}
{AUTH.replace("eve: {secret: eve}", "chat: {secret: chat, users: true}")}
x-pages: &pages {{auth: keys, page_content: true}}
x-fenced: &fenced {{results: {{deny_domains: [bad.example]}}}}
routes:
  /bare: &bare {{<<: *pages, operation: scrape, fields: [url]}}
  /strict: {{<<: *bare, fields: {{url: allow, waitFor: deny, headers: deny, mobile: deny}}}}
  /v2/scrape: &wide
    <<: *bare
    auth: [keys, none]
    fields: [url, formats, parsers, location, profile, headers, actions, waitFor, zeroDataRetention]
  /v1/scrape: *wide
  /v1/narrow: {{<<: *bare, fields: {{url: allow, formats: {{values: [markdown]}}}}}}
  /cached: {{<<: *wide, cache: {{ttl: 1h, shared: true}}}}
  /short: {{<<: *wide, results: {{max_chars: 7}}}}
  /fenced: {{<<: [*fenced, *bare], cache: 1h}}
  /inside: {{<<: *bare, private_hosts: true}}
  /red: {{<<: *bare, page_content: false, teams: {{red: {{page_content: true}}}}}}
  /v2/map: &map {{<<: [*fenced, *pages], operation: map, fields: [url, limit, sitemap, headers]}}
  /v1/map: *map
  /map-few: {{<<: *map, results: {{max: 3, deny_domains: [bad.example]}}}}
  /map-text: {{<<: *map, reply: text}}
  /map-cached: {{<<: *map, cache: 1h}}
  /search:
    <<: *pages
    operation: search
    results: {{allow_domains: [docs.good.example, example.com], deny_domains: [old.example.com]}}
    fields: {{query: allow, includeDomains: allow, scrapeOptions: {{fields: [formats]}}}}
"""
FENCE = "results: {deny_domains: a.example}"
TRACKED = ["markdown", "changeTracking"]

_serials = itertools.count()


def extra(upstream):
    """What the last request held, besides what every one holds."""
    sent = upstream.seen[-1].json.items()
    return {k: v for k, v in sent if k not in ("url", "origin") and (k, v) != ("timeout", 60_000)}


def fresh_url():
    return f"{SITE}/{next(_serials)}"


def links(*urls):
    return response({"success": True, "id": "x", "links": [{"url": url} for url in urls]})


def route(text):
    upstreams = "upstreams: {main: {url: 'http://127.0.0.1:9'}}"
    return f"version: 1\n{upstreams}\n{AUTH}routes: {{/r: {{{text}}}}}"


@pytest.mark.parametrize(
    "fields",
    [
        {"headers": {}, "waitFor": 0, "proxy": "auto", "skipTlsVerification": True},
        {"actions": [], "includeTags": None, "location": {}, "formats": ["markdown"]},
        {"lockdown": False, "redactPII": False, "zeroDataRetention": "false", "parsers": ["pdf"]},
        {"origin": "sdk", "integration": "cli", "threatProtection": {}, "profile": None},
        {"profile": {}, "auditMetadata": {}, "agent": None, "newer": [], "useMock": ""},
    ],
)
def test_a_field_that_asks_for_nothing_is_left_out(proxy, first, fields):
    reply = scrape(proxy, "/bare", **fields)
    assert (reply.status_code, extra(first)) == (200, {})
    assert "X-Firescreen-Changed" not in reply.headers


def test_a_field_that_only_shapes_the_page_is_sent(proxy, first):
    flags = ("onlyMainContent", "removeBase64Images", "blockAds", "storeInCache")
    fields = dict.fromkeys((*flags, "skipTlsVerification"), False)
    fields |= {"fastMode": True, "mobile": True, "maxAge": 0, "timeout": 5000, "parsers": []}
    assert (scrape(proxy, "/bare", **fields).status_code, extra(first)) == (200, fields)
    ask(proxy, "/search", query="q", scrapeOptions={"formats": ["links"], "waitFor": 0, **fields})
    assert extra(first)["scrapeOptions"] == {"formats": [{"type": "links"}], **fields}
    fields = {"includeSubdomains": False, "ignoreQueryParameters": False}
    reply = scrape(proxy, "/v2/map", allowExternalLinks=False, **fields)
    assert (reply.status_code, extra(first)) == (200, fields)


@pytest.mark.parametrize(
    ("path", "fields", "code"),
    [
        ("/bare", {"waitFor": 1}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"proxy": "stealth"}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"headers": {"a": "b"}}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"parsers": [{"type": "pdf", "maxPages": 9}]}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"formats": ["markdown", "json"]}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"useMock": "a"}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"newer": False}, "FIELD_NOT_ALLOWED"),
        ("/bare", {"maxAge": "soon"}, "INVALID_VALUE"),
        ("/bare", {"timeout": 999}, "INVALID_VALUE"),
        ("/strict", {"waitFor": 0}, "FIELD_NOT_ALLOWED"),
        ("/strict", {"headers": {}}, "FIELD_NOT_ALLOWED"),
        ("/strict", {"mobile": False}, "FIELD_NOT_ALLOWED"),
        ("/v2/scrape", {"waitFor": 2001, "timeout": 4000}, "INVALID_VALUE"),
        (
            "/v2/scrape",
            {"formats": [{"type": "json", "agent": {"model": "x"}}]},
            "FIELD_NOT_ALLOWED",
        ),
        ("/v2/scrape", {"parsePDF": False}, "FIELD_NOT_ALLOWED"),
        ("/v2/map", {"allowExternalLinks": True}, "FIELD_NOT_ALLOWED"),
        ("/v1/narrow", {"formats": ["extract"], "extract": {"prompt": "p"}}, "INVALID_VALUE"),
        ("/v1/scrape", {"agent": {"model": "FIRE-1"}}, "FIELD_NOT_ALLOWED"),
    ],
)
def test_anything_more_needs_a_rule(proxy, first, path, fields, code):
    assert (verdict(scrape(proxy, path, **fields)), first.seen) == ((400, code), [])


@pytest.mark.parametrize(
    ("path", "given", "sent"),
    [
        ("/v1/scrape", {"parsePDF": False}, {"parsers": []}),
        ("/v1/narrow", {"parsePDF": True, "extract": None}, {}),
        ("/v1/scrape", {"geolocation": {"country": "DE"}}, {"location": {"country": "DE"}}),
        (
            "/v1/scrape",
            {"formats": ["screenshot@fullPage", "json"], "jsonOptions": {"prompt": "p"}},
            {
                "formats": [
                    {"type": "screenshot", "fullPage": True},
                    {"type": "json", "prompt": "p"},
                ]
            },
        ),
        ("/v1/map", {"ignoreSitemap": True}, {"sitemap": "skip"}),
        ("/v1/map", {"ignoreSitemap": False, "sitemapOnly": True}, {"sitemap": "only"}),
    ],
)
def test_v1s_spellings_are_sent_as_v2s(proxy, first, path, given, sent):
    assert (scrape(proxy, path, **given).status_code, extra(first)) == (200, sent)
    assert first.seen[0].target.startswith("/v2/")


def test_a_reply_under_v1_has_v1s_shape(proxy):
    found = scrape(proxy, "/v1/scrape", formats=["extract"], extract={"prompt": "p"}).json()
    assert found["data"]["extract"] == {"mock": True}
    assert scrape(proxy, "/v1/map", limit=2).json()["links"] == [SITE, f"{SITE}/page-1"]


def test_a_page_that_no_rule_changes_is_passed_on_byte_for_byte(proxy, first):
    body = b'{"success": true,  "data": {"markdown": "\\u00e9", "new": 1.0}}'
    first.answer(response(body))
    assert scrape(proxy, "/bare").content == body


def test_tracked_changes_belong_to_one_caller_and_user(proxy, first):
    url = fresh_url()

    def status(key, tag=None, **more):
        formats = ["markdown", {"type": "changeTracking", "tag": tag}]
        reply = scrape(proxy, "/v2/scrape", key, url=url, formats=formats, **more)
        return reply.json()["data"]["changeTracking"]["changeStatus"]

    def everyone():
        found = [status("ann"), status("bob"), status("ann", "daily"), status("chat")]
        return [*found, status("chat", user="una"), status("chat", user="vic")]

    assert (everyone(), everyone()) == (["new"] * 6, ["same"] * 6)
    assert not any(b"daily" in each.body for each in first.seen)


def test_a_profile_belongs_to_one_caller(proxy):
    def visits(key):
        text = scrape(proxy, "/v2/scrape", key, profile={"name": "shop"}).json()["data"]["markdown"]
        return int(text.partition("this profile: ")[2][0])

    assert [visits(key) for key in ("ann", "ann", "bob", "ann")] == [0, 1, 0, 2]


@pytest.mark.parametrize("fields", [{"profile": {"name": "shop"}}, {"formats": TRACKED}])
def test_what_belongs_to_a_caller_needs_a_credential(proxy, first, fields):
    assert verdict(scrape(proxy, "/v2/scrape", None, **fields)) == (401, "UNAUTHENTICATED")
    assert first.seen == [] and scrape(proxy, "/v2/scrape", None).status_code == 200


@pytest.mark.parametrize(
    "name", ["appendToId", "threadId", "alexandria", "exchange", "useMock", "__a"]
)
@pytest.mark.parametrize(
    "fields",
    [
        "operation: scrape, fields: {url: allow, NAME: allow}",
        "operation: map, fields: {url: allow, NAME: {type: string, set: a}}",
        "operation: search, fields: {query: allow, scrapeOptions: {fields: {NAME: {type: list}}}}",
    ],
)
def test_some_names_cannot_be_allowed(load_text, name, fields):
    with pytest.raises(Failure, match=f"{name} cannot be allowed"):
        load_text(route(f"auth: keys, page_content: true, {fields.replace('NAME', name)}"))


@pytest.mark.parametrize(
    "rest",
    [
        f"operation: scrape, fields: [url, actions], {FENCE}",
        f"operation: scrape, fields: [url, actions], teams: {{red: {{{FENCE}}}}}",
        f"operation: scrape, fields: [url], teams: {{red: {{fields: [actions]}}}}, {FENCE}",
        "operation: search, results: {allow_domains: a.example},"
        " fields: {query: allow, scrapeOptions: {set: {formats: [html], actions: [scrape]}}}",
    ],
)
def test_actions_under_a_domain_rule_need_roams(load_text, rest):
    with pytest.raises(Failure, match=r"actions can reach .* add roams: true"):
        load_text(route(f"auth: keys, page_content: true, {rest}"))
    policy = load_text(route(f"auth: keys, page_content: true, roams: true, {rest}"))
    assert policy.routes["/r"].endpoint.roams


@pytest.mark.parametrize("operation", ["scrape", "map"])
def test_fetching_needs_page_content_and_a_v2_upstream(load_text, operation):
    text = f"auth: keys, operation: {operation}, fields: [url]"
    with pytest.raises(Failure, match="add page_content: true"):
        load_text(route(text))
    with pytest.raises(Failure, match="use an upstream with api: v2"):
        load_text(route(f"{text}, page_content: true").replace("{url:", "{api: v1, url:"))


def test_a_team_without_page_content_is_forbidden(proxy):
    statuses = [scrape(proxy, "/red", key).status_code for key in ("ann", "cat", "dan")]
    assert statuses == [200, 403, 403]


@pytest.mark.parametrize(
    ("fields", "marks"),
    [
        ({}, "miss hit"),
        ({"headers": {}, "maxAge": 60_000}, "miss hit"),
        ({"actions": [{"type": "scroll"}]}, "miss miss"),
        ({"headers": {"Cookie": "a"}}, "miss miss"),
        ({"profile": {"name": "cached"}}, "miss miss"),
        ({"formats": TRACKED}, "miss miss"),
        ({"storeInCache": False}, "miss miss"),
        ({"zeroDataRetention": True}, "miss miss"),
        ({"maxAge": 0}, "miss miss"),
    ],
)
def test_the_cache_keeps_only_what_is_nobodys_own(proxy, first, fields, marks):
    url = fresh_url()
    found = [scrape(proxy, "/cached", url=url, **fields).headers["X-Cache"] for _ in range(2)]
    assert (found, len(first.seen)) == (marks.split(), marks.count("miss"))


@pytest.mark.parametrize(("hours", "mark"), [(1, "hit"), (3, "miss")])
def test_a_pages_age_includes_its_time_in_firecrawls_cache(proxy, first, hours, mark):
    url, cached_at = fresh_url(), datetime.now(UTC) - timedelta(hours=hours)
    first.answer(page({"url": url, "cachedAt": f"{cached_at:%Y-%m-%dT%H:%M:%S}.000Z"}))
    marks = [scrape(proxy, "/cached", url=url, maxAge=7_200_000).headers["X-Cache"] for _ in "ab"]
    assert marks == ["miss", mark]


def test_only_the_caller_who_paid_gets_the_scrape_id(proxy):
    url = fresh_url()
    paid, free = (scrape(proxy, "/cached", key, url=url).json()["data"] for key in ("ann", "cat"))
    assert paid["metadata"]["scrapeId"] not in json.dumps(free)
    assert (free["markdown"], free["metadata"]["creditsUsed"]) == (paid["markdown"], 0)


def test_a_map_is_cached_unless_it_has_headers(proxy):
    def marks(**fields):
        return [scrape(proxy, "/map-cached", **fields).headers["X-Cache"] for _ in range(2)]

    assert (marks(), marks(headers={"Cookie": "a"})) == (["miss", "hit"], ["miss", "miss"])


@pytest.mark.parametrize("host", ["www.bad.example", "bad.example.", "10.0.0.1", "db.internal"])
def test_a_page_that_ends_on_a_ruled_out_host_is_withheld_and_charged(proxy, host):
    paid, cached = (scrape(proxy, "/fenced", url=f"{SITE}?redirect={host}") for _ in range(2))
    assert verdict(paid) == verdict(cached) == (400, "URL_NOT_ALLOWED")
    assert "Mock page" not in paid.text and host not in paid.text
    assert [line_of(proxy, each)["credits"] for each in (paid, cached)] == [1, 0]


def test_private_hosts_admits_a_redirect_to_one(proxy):
    assert scrape(proxy, "/inside", url=f"{SITE}?redirect=db.internal").status_code == 200


def test_a_refused_url_is_named_to_its_caller_alone(proxy):
    reply = scrape(proxy, "/fenced", url="https://secret.bad.example/a")
    line = line_of(proxy, reply)
    assert "secret.bad.example" in reply.json()["error"] and "secret" not in json.dumps(line)
    assert (line["rule"], line["upstream"]) == ("results.deny_domains", None)


@pytest.mark.parametrize(
    ("domains", "status"),
    [
        (["other.example"], 400),
        (["old.example.com", "a.old.example.com", "blog.good.example"], 400),
        (["good.example"], 200),
        (["other.example", "www.example.com"], 200),
    ],
)
def test_a_search_that_could_keep_no_hit_is_not_sent(proxy, first, domains, status):
    reply = ask(proxy, "/search", query="q", includeDomains=domains, **WITH_PAGES)
    code = "URL_NOT_ALLOWED" if status == 400 else None
    assert (verdict(reply), len(first.seen)) == ((status, code), status == 200)


def test_a_map_loses_ruled_out_and_private_links_before_max_cuts_it(proxy, first):
    good = [f"{SITE}/{n}" for n in range(4)]
    bad = ["https://bad.example/", "http://0x7f.1/", "http://nas/", "http://a.1../", "", None]
    for _ in range(4):
        first.answer(links(*bad, *good))
    whole, few = scrape(proxy, "/v2/map"), scrape(proxy, "/map-few")
    assert [each["url"] for each in whole.json()["links"]] == good
    assert [each["url"] for each in few.json()["links"]] == good[:3]
    assert [each.headers["X-Firescreen-Removed"] for each in (whole, few)] == ["6", "7"]
    assert scrape(proxy, "/v1/map").json()["links"] == good
    assert scrape(proxy, "/map-text").text.splitlines() == good


def texts_in(value):
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for each in value.values() if type(value) is dict else value:
            yield from texts_in(each)


def test_max_chars_cuts_every_text_of_a_page_and_no_address(proxy):
    selectors = [{"selector": "a", "attribute": "href"}]
    schema = {"properties": {"url": {"type": "string"}, "title": {"type": "string"}}}
    formats = [
        *("markdown", "html", "rawHtml", "summary", "links", "images", "screenshot", "product"),
        {"type": "json", "schema": schema},
        {"type": "question", "question": "q"},
        {"type": "highlights", "query": "q"},
        {"type": "attributes", "selectors": selectors},
        {"type": "changeTracking", "modes": ["git-diff"]},
    ]
    fields = {
        "url": f"{SITE}?changing=1&pdf=2",
        "formats": formats,
        "parsers": [{"type": "pdf", "pages": True, "blocks": True}],
        "actions": [{"type": "scrape"}, {"type": "executeJavascript", "script": "1"}],
    }
    whole = scrape(proxy, "/v2/scrape", **fields).json()["data"]
    cut = scrape(proxy, "/short", **fields).json()["data"]
    assert cut.keys() == whole.keys() and cut["changeTracking"]["diff"]
    assert (cut["links"], cut["metadata"]["url"]) == (whole["links"], fields["url"])
    del cut["metadata"], cut["changeTracking"]["previousScrapeAt"]
    long = [text for text in texts_in(cut) if len(text) > 7]
    assert long and all(text.startswith("https://") for text in long)


def test_max_chars_reaches_a_text_that_a_script_buried(proxy, first):
    def buried(text):
        return b'{"success":true,"data":{"json":%b"%b"%b}}' % (b"[" * 600, text, b"]" * 600)

    first.answer(response(buried(b"0123456789")))
    assert scrape(proxy, "/short").content == buried(b"0123456")
