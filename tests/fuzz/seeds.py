"""Where each target starts: valid inputs that reach far, and the words to vary them with."""

import json
import re
from pathlib import Path

from proxy.cli.presets import PRESETS
from proxy.firecrawl.catalogue import OPERATIONS
from proxy.policy.source.language import json_schema

MODERN = "2026-07-28"
FILES = {"keys.yaml": b"bot: {secret: from-a-file, team: b}", "secret": b"a-secret\n"}


def post(path, body, headers=None):
    lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
    head = f"POST {path} HTTP/1.1\r\nHost: a\r\n{lines}Content-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def get(target, lines=""):
    return f"GET {target} HTTP/1.1\r\nHost: a\r\n{lines}\r\n".encode()


def _rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _json(*values):
    return [json.dumps(value).encode() for value in values]


_QUERY = b'{"query":"q"}'
_CHUNKED = b'Transfer-Encoding: chunked\r\n\r\n3;a=b\r\n{"q\r\na\r\nuery":"q"}\r\n0\r\nT: 1\r\n\r\n'
_REQUESTS = [
    post("/v2/search", _QUERY, {"Authorization": "Bearer bot-key", "Expect": "100-continue"}),
    post("/bot-key/v2//search/", _QUERY, {"X-Forwarded-For": "[::1]:80, 192.0.2.1, 127.0.0.2"}),
    post("/text", _QUERY, {"X-Api-Key": "fc-own", "traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}),
    post("/strict", _QUERY, {"Connection": "Upgrade", "Upgrade": "h2c"}) + get("/readyz"),
    post("http://search.test:80/v1/search?a", _QUERY, {"Content-Encoding": "identity"}),
    post("/mcp", *_json(_rpc("ping")), {"MCP-Protocol-Version": "2025-06-18"}),
    b"POST /v2/search HTTP/1.1\r\nHost: a\r\n"
    + _CHUNKED
    + get("/healthz", "Connection: close\r\n"),
    b"OPTIONS /mcp HTTP/1.1\r\nHost: a\r\nOrigin: https://app.test\r\n\r\n",
    b"HEAD /healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
    b"CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n",
    get("/developer?query=a+%C3%A9&k=2&types=doc&types=issue&fork=true&repos=%5B%22a%22%5D"),
    get("/papers?query=q&from=2024-02-29", "Sec-Fetch-Site: same-origin\r\n"),
    get("/papers/doi%3A10.1%2Fx?query=q&k=1") + get("/papers/p/similar?intent=i&anchor=a"),
    get("/healthz") * 20,
]

_HIT = {"url": "https://a.test/1", "title": "t", "description": "d"}
_FOUND = json.dumps({"success": True, "data": {"web": [_HIT]}, "creditsUsed": 2}).encode()
_REPLIES = [
    b"HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nContent-Length: %d\r\n\r\n%b"
    % (len(_FOUND), _FOUND),
    b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.0 200 OK\r\n\r\n" + _FOUND,
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\nT: 1\r\n\r\n"
    % (len(_FOUND), _FOUND),
    b'HTTP/1.1 429 X\r\nRetry-After: 1.5\r\n\r\n{"error": "slow", "details": [{"message": "m"}]}',
    b"HTTP/1.1 429 X\r\nRetry-After: Fri, 31 Dec 1999 23:59:59 GMT\r\nContent-Length: 0\r\n\r\n",
    b"HTTP/1.1 400 X\r\nConnection: close\r\nContent-Length: 12\r\n\r\nupstream-key",
    b"HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
    b"HTTP/1.1 204 X\r\n\r\nHTTP/1.1 302 X\r\nLocation: /\r\n\r\n",
]

_PAGE = _HIT | {"markdown": " # Page", "metadata": {"publishedTime": "2024"}}
_ODD_HIT = {"url": "HTTP://u@B\u00fccher.denied.test.:80\\x", "title": "\ud800"}
_PAPER = {"paperId": "p", "primaryId": "arxiv:1", "title": "t", "abstract": "a", "score": 0.5}
_PAPER |= {"authors": "a, b", "ids": {"arxiv": ["1"]}, "categories": ["cs"], "createdDate": "2024"}
_PASSAGES = [{"text": "passage", "score": 1}]
_METADATA = {"sourceURL": "https://a.test/1", "url": "https://a.test/2", "creditsUsed": 1}
_METADATA |= {"title": "t", "statusCode": 200, "numPages": 2, "contentType": "application/pdf"}
_GROUPS = {
    "web": [_PAGE, _HIT, _ODD_HIT],
    "news": [{"url": "https://b.test", "snippet": "s", "date": "today"}],
    "images": [{"url": "http://[::1]/", "imageUrl": "https://a.test/i"}],
    "other": [{"name": "n"}],
}
_RESULTS = _json(
    {"success": True, "data": _GROUPS, "creditsUsed": 2, "id": "x"},
    {"success": True, "data": [_PAGE, _ODD_HIT], "warning": "w"},
    {"success": True, "results": [_HIT | {"id": "i", "type": "doc", "passages": _PASSAGES}]},
    {"success": True, "results": [_PAPER, _PAPER], "poolSize": 2, "truncated": False},
    {"success": True, "paper": _PAPER, "passages": _PASSAGES},
    {"success": True, "data": _PAGE | {"metadata": _METADATA, "links": ["https://a.test/2"]}},
    {"success": True, "links": [_HIT, _ODD_HIT]},
)

_FORMATS = ["screenshot@fullPage", {"type": "json", "schema": {"type": "object"}, "prompt": "p"}]
_SEARCHES = [
    {"query": "q", "limit": "2", "sources": ["web", {"type": "news"}], "tbs": "qdr:d"},
    {"query": "q", "location": {"country": "NO", "languages": ["nb"]}, "origin": "sdk"},
    {"query": "q", "includeDomains": '["a.test"]', "excludeDomains": "b\u00fccher.test"},
    {"query": "q", "scrapeOptions": {"formats": _FORMATS, "location": {"country": "se"}}},
    {"query": "q", "scrapeOptions": '{"formats": "screenshot"}', "lang": None},
    {"query": "q", "categories": "pdf", "enterprise": ["zdr"], "threatProtection": {"mode": "off"}},
    {"query": "\ud800", "newNumber": 1.5, "newList": ["a", "b"], "newObject": {"flag": "true"}},
    {"query": "q", "k": 2.0, "types": ["doc"], "min_stars": 1, "fork": False},
]

TOOL_CALLS = [
    _rpc("tools/call", name=name, arguments=arguments)
    for name, arguments in {
        "firecrawl_search": {"query": "q"},
        "strict": {"query": "q", "sources": ["web"]},
        "firecrawl_developer_search": {"query": "q", "k": 9},
        "firecrawl_research_search_papers": {"query": "q", "to": "2024-01-01"},
        "firecrawl_research_inspect_paper": {"paperId": "arxiv:1"},
        "firecrawl_research_related_papers": {"seed_ids": ["a", "b"], "intent": "i"},
        "firecrawl_research_read_paper": {"paperId": "p", "question": "q"},
    }.items()
]
_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_MESSAGES = _json(
    *TOOL_CALLS,
    _rpc("initialize", protocolVersion="2025-06-18", capabilities={}),
    _rpc("tools/list", cursor=None),
    _rpc("tools/call", name="firecrawl_research_search_github"),
    _rpc("tools/call", name="firecrawl_search", arguments=_SEARCHES[3], _meta=_META),
    _rpc("server/discover", _meta=_META),
    [_rpc("ping"), {"jsonrpc": "2.0", "method": "notifications/initialized"}, TOOL_CALLS[1]],
    {"jsonrpc": "2.0", "id": "a", "result": {}},
)

_POLICIES = [
    b"""\
version: 1
listen: "[::1]:8080"
admin: unix:admin.sock
admin_token: {file: secret}
public_url: https://search.test/
allowed_origins: [https://app.test]
trusted_proxies: [10.0.0.0/8]
store: {url: "redis://store.invalid:6379/0"}
upstreams:
  u: {url: {env: UNSET, default: "http://u.invalid"}, api_key: {file: secret}, caller_keys: true}
auth:
  keys: {mode: api_key, keys: {a: {secret: s, team: a, expires: 2099-01-01}}}
  file: {mode: api_key, keys_file: keys.yaml}
  sso: {mode: jwt, issuer: https://sso.invalid, team_claim: groups, teams: [a, b]}
  ask: {mode: introspection, issuer: https://i.invalid, endpoint: https://i.invalid/i, bearer: b}
  own: {mode: passthrough, prefix: fc-}
routes:
  /a: {operation: search, auth: [keys, file, sso, none], fields: [query], scopes: [read]}
  /b: {operation: papers, auth: [ask, own], fields: [query], audience: any, enabled: true}
""",
    b"""\
version: 1
store: {path: spend.db}
upstreams:
  u: {url: http://u.invalid, limits: [plan], timeout: 5s, omit: [highlights], retries: 1}
  v: {url: http://v.invalid, api: v1}
auth: {keys: {mode: api_key, keys: {a: {secret: s, team: a}}}}
teams: {a: {limits: [slots], results: {deny_domains: [a.test]}}}
limits:
  plan: {rate: 500/minute, per: all, wait: 250ms}
  slots: {concurrent: 8, overrides: {keys/a: 2}}
  budget: {credits: 50/month, per: team, resets_on: 28, overrides: {a: 9/month}}
routes:
  /v1/search:
    operation: search
    auth: keys
    upstream: [u, v]
    limits: [budget]
    cache: {ttl: 5m, shared: true}
    only_teams: [a]
    fields: {query: {required: true}, limit: {default: 5, max: 20, otherwise: clamp}}
    teams: {a: {page_content: true, fields: {scrapeOptions: {set: {formats: [markdown]}}}}}
""",
    b"""\
version: 1
upstreams: {u: {url: http://u.invalid}}
routes:
  /mcp:
    auth: none
    tools:
      docs:
        operation: search
        description: Our manuals.
        page_content: true
        results: {allow_domains: [a.test], max: 3}
        fields:
          query: {pattern: "^a", max_length: 9}
          includeDomains: {set: [a.test]}
          sources: {values: [web, news], default: [web], max_items: 1}
          scrapeOptions: {fields: {formats: {values: [json]}, waitFor: {min: 1}}}
          later: {type: number, default: 1.5, values: [1.5, 2]}
tests:
  - {name: t, route: /mcp, tool: docs, send: {query: b}, refused: INVALID_VALUE}
""",
    Path(__file__).with_name("policy.yaml").read_bytes(),
    (PRESETS / "starter.yaml").read_bytes(),
]

_URLS = [
    b"https://a.test/path/to?query=1#part",
    b"https://www.denied.test/",
    b"a.test:8080/a/../%2e%2e/b",
    " HTTP://u:p@B\u00fccher.denied\u3002test.:80\\x\t".encode(),
    b"http://xn--bcher-kva.test/@denied.test",
    b"http://[::ffff:192.0.2.1]:1/",
    b"http://0xc0.0.2.1/",
    b"ftp://%64enied.test/\nhttps://a.test/",
    b"http://a.localhost/",
]
_LISTS = [
    "# ours\na.test\n*.b.test # why\r\nhttps://B\u00fccher.test/\n*.gov\n192.0.2.1\n".encode(),
    b"127.0.0.1 localhost\n::1 ip6-loopback\n0.0.0.0 a.test b.test\n0\tc.xn--p1ai\n",
    b"[Adblock Plus]\n! title\n||a.test^\n||b.test^$important\n@@||c.test^\n.click.\n",
    b"---\nname: a\n---\n*://*.a.test/*\n/pattern/\n",
    "a.test\r\n[2001:db8::1]".encode("utf-16"),
]
_HANDSHAKE = (
    b" HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)
_UPGRADES = [
    b"id" + _HANDSHAKE + b"\r\n\x81\x80mask",
    b"id/errors?a" + _HANDSHAKE + b"Sec-WebSocket-Protocol: fc-key, b\r\n\r\n" + get("/healthz"),
    b"active" + _HANDSHAKE + b"Origin: https://app.test\r\nContent-Length: 1\r\n\r\na",
]

_DONE = {"markdown": "# Page", "metadata": _METADATA}
_WITHHELD = {"markdown": "m", "metadata": {"sourceURL": "https://denied.test/"}}
_RUNNING = {"success": True, "status": "scraping", "completed": 4, "total": 9, "creditsUsed": 4}
_RUNNING |= {"next": "https://u.invalid/v2/crawl/id?skip=2", "data": [_DONE, _WITHHELD]}
_ENDED = _RUNNING | {"status": "completed", "next": None, "expiresAt": "2030", "warning": "w"}
_STATUSES = _json(
    _RUNNING,
    _ENDED | {"creditsUsed": -1},
    {"success": False, "status": "failed", "error": "e", "data": None},
    {"success": True, "status": "cancelled", "completed": 1, "total": 2, "data": []},
    {"success": True, "status": "completed", "data": {"a": ["b"]}, "partial": "p", "message": "m"},
)
_ERRORS = _json(
    {"status": "cancelled"},
    {"errors": [_HIT | {"error": "e"}, _ODD_HIT], "robotsBlocked": ["https://denied.test/"]},
)
_PAGINGS = _json(
    ["skip=0&limit=2", _RUNNING, _ENDED],
    ["skip=1", _RUNNING | {"data": [_WITHHELD], "creditsUsed": -1}, _RUNNING | {"next": "n"}],
    ["limit=1", _RUNNING | {"data": [_DONE] * 3, "completed": 9}, _ENDED],
)

_OF_STATUSES = ("ends", "looks", "statuses", "status_tools")
JSON_TARGETS = ("results", "bodies", "jsonrpc", "starts", "errors", "paging", *_OF_STATUSES)
SEEDS = {
    "requests": _REQUESTS,
    "replies": _REPLIES,
    "results": _RESULTS,
    "bodies": _json(*_SEARCHES),
    "jsonrpc": _MESSAGES,
    "policies": _POLICIES,
    "urls": _URLS,
    "fetches": _URLS,
    "lists": _LISTS,
    "upgrades": _UPGRADES,
    "starts": _json({"success": True, "id": "NEW", "url": "u", "invalidURLs": ["a"]}),
    **dict.fromkeys(_OF_STATUSES, _STATUSES),
    "errors": _ERRORS,
    "paging": _PAGINGS,
}

_HTTP_MARKS = [
    b"\r\n",
    b"\r\n\r\n",
    b"0\r\n\r\n",
    b"HTTP/1.1",
    b"HTTP/2.0",
    b"%00",
    b"%2e%2e",
    b"%ff",
]
_JSON_MARKS = [b"\\ud800", b"\\u0000", b"1e999", b"-0.0", b"null", b"[]", b"{}", b"\xef\xbb\xbf"]
_URL_MARKS = [
    each.encode() for each in ("://", "xn--", "%2e", "\u3002", "\u00ad", "\ufeff", "\u00df")
]
_YAML_MARKS = [b"&a ", b"*a", b"<<: ", b"!!str ", b"\n---\n", b"? ", b"|\n", b'"\\0"', b"\xff\xfe"]


def words(target):
    """For libFuzzer's dictionary, and for the keys and values that a mutation puts in."""
    found = set(re.findall(rb"[\w./-]{2,40}", b" ".join(SEEDS[target])))
    if target in ("requests", "replies", "upgrades"):
        headers = re.findall(rb"(?<=\n)[\w-]+: .{1,40}\r\n", b"".join(_REQUESTS + _REPLIES))
        return sorted({*found, *headers, *_HTTP_MARKS})
    if target in ("urls", "fetches", "lists"):
        return sorted({*found, *_URL_MARKS})
    if target in ("bodies", "jsonrpc", "policies"):
        found |= {name.encode() for each in OPERATIONS for name in _names(each.fields)}
    if target == "policies":
        found |= set(re.findall(rb'"(\w+)"', json.dumps(json_schema()).encode()))
    return sorted({*found, *(_YAML_MARKS if target == "policies" else _JSON_MARKS)})


def _names(fields):
    for name, field in fields.items():
        yield from (name, *field.choices, *field.aliases, *_names(field.fields))
        for options in (field.options or {}).values():
            yield from _names(options)
