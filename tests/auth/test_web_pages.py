"""A web page cannot use the proxy, unless its origin is allowed."""

import pytest
from playwright.sync_api import sync_playwright

from tests.auth.support import HEAD, PUBLIC, audited, serving
from tests.policy.building import errors
from tests.support.programs import need
from tests.support.upstream import response

APP = "https://app.test"
POLICY = (
    HEAD
    + """
allowed_origins: [https://App.test/, chrome-extension://abc, Tauri://localhost/]
auth: {keys: {mode: api_key, keys: {bot: {secret: key}}}}
routes:
  /a: {<<: *search, auth: [keys, none]}
  /mcp: {auth: [keys, none], tools: {firecrawl_search: {fields: [query]}}}
  /papers: {operation: papers, fields: [query], auth: none}
"""
)
BODIES = {"/a": {"query": "q"}, "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with serving(tmp_path_factory, POLICY) as proxy:
        yield proxy


@pytest.mark.parametrize("path", BODIES)
@pytest.mark.parametrize(
    ("headers", "rule"),
    [
        *(
            ({"Origin": origin, "X-Api-Key": "key"}, "allowed_origins")
            for origin in ("null", "", "http://app.test", f"{APP}:8443", f"{APP}.page.test")
        ),
        ({"Origin": "http://localhost:3000", "Host": "localhost:8080"}, "allowed_origins"),
        ({"Origin": "http://page.test", "Host": "page.test"}, "allowed_origins"),
        ({"Sec-Fetch-Site": "cross-site"}, "allowed_origins"),
        ({"Sec-Fetch-Site": "same-site"}, "allowed_origins"),
        ({"Sec-Fetch-Site": "none"}, None),
        ({"Origin": APP, "Sec-Fetch-Site": "cross-site"}, None),
        ({"Origin": PUBLIC, "Sec-Fetch-Site": "same-origin"}, None),
        ({"Origin": "http://localhost:8080", "Host": "localhost:8080"}, None),
        *(
            ({"Host": host}, None)
            for host in ("LOCALHOST", "127.0.0.2:1", "[::1]", "[::1]:80", "Search.test:443")
        ),
        *(
            ({"Host": host}, "host")
            for host in ("page.test", "localhost.page.test", "127.0.0.1.page.test:80", "0.0.0.0")
        ),
        ({"Host": "page.test", "X-Api-Key": "key"}, None),
    ],
    ids=str,
)
def test_what_a_browser_says_of_a_request(proxy, path, headers, rule):
    reply = proxy.http.post(path, json=BODIES[path], headers=headers)
    assert (reply.status_code, audited(proxy, reply)["rule"]) == (403 if rule else 200, rule)
    is_allowed = headers.get("Origin") == APP
    assert reply.headers.get("Access-Control-Allow-Origin") == (APP if is_allowed else None)


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("chrome-extension://abc", 200),
        ("tauri://localhost", 200),
        ("chrome-extension://abcd", 403),
        ("moz-extension://abc", 403),
    ],
)
def test_an_origin_may_have_any_scheme(proxy, origin, status):
    headers = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
    for reply in (proxy.search("/a", headers=headers), proxy.http.options("/a", headers=headers)):
        assert reply.status_code == status
        assert (reply.headers.get("Access-Control-Allow-Origin") == origin) == (status == 200)


@pytest.mark.parametrize(
    "origin", ["'null'", "'*'", "app.test", "file://", "tauri://a/b", "app://*", "https://a.test/b"]
)
def test_what_is_no_origin_cannot_be_allowed(origin):
    [(_, message)] = errors(POLICY.replace("chrome-extension://abc", origin))
    assert "; write scheme://host" in message


def test_an_allowed_page_may_cancel_a_job(serve):
    crawl = "  /crawl: {operation: crawl, auth: keys, page_content: true, fields: [url]}\n"
    proxy = serve(POLICY + crawl + "store: {path: spend.db}\n")
    headers = {"Origin": APP, "Access-Control-Request-Method": "DELETE"}
    reply = proxy.http.options("/crawl/0195f3a0-0000-7000-8000-000000000000", headers=headers)
    assert reply.status_code == 200
    assert "DELETE" in reply.headers["Access-Control-Allow-Methods"].split(", ")


ONLY_LOOPBACK = "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
PAGE_SCRIPT = """async proxy => {
  const post = options =>
    fetch(proxy + "/a", {method: "POST", body: '{"query": "q"}', ...options}).then(
      reply => [reply.status, reply.headers.get("WWW-Authenticate")], () => "blocked");
  const as = key => ({headers: {Authorization: "Bearer " + key, "X-Other": "1"}});
  const seen = [await post(as("key")), await post(as("wrong")), await post({})];
  await post({mode: "no-cors"});
  const src = proxy + "/papers?query=q";
  await new Promise(onerror => Object.assign(new Image(), {onerror, src}));
  return seen;
}"""


def test_chromium_gets_through_from_an_allowed_page_only(serve, upstream, issuer):
    issuer.documents["/page"] = response(b"<p>", content_type="text/html")
    allowed = issuer.url.replace("127.0.0.1", "localhost")
    proxy = serve(POLICY.replace("https://App.test/", allowed))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=need("chromium"),
            args=["--no-proxy-server", "--host-resolver-rules=" + ONLY_LOOPBACK],
        )
        page = browser.new_page()
        page.goto(f"{issuer.url}/page")
        assert page.evaluate(PAGE_SCRIPT, proxy.url) == ["blocked"] * 3
        assert not upstream.seen
        page.goto(f"{allowed}/page")
        challenge = 'Bearer error="invalid_token", realm="firescreen"'
        assert page.evaluate(PAGE_SCRIPT, proxy.url) == [[200, None], [401, challenge], [200, None]]
        browser.close()
