"""Every case, as data.

Unless a case says otherwise, the proxy runs `policies.render({})` with default settings: an API
key, a rate, field rules, denied domains and audit lines to a file, with no cache.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from bench import capacity, corpus, cost, issuer, latency, lists
from bench.case import Case, Group, developer_search, get, litellm_search, sdk_call, tool_call
from bench.policies import (
    FIELDS,
    SCREENS,
    api_keys,
    index_route,
    limits,
    many_routes,
    mcp_routes,
    oauth,
    rest_routes,
    route,
    secret,
    upstream,
)
from bench.stage import Stage
from bench.subjects import FIRECRAWL_MCP, FIRECRAWL_MCP_CROWDED, LITELLM, LUA, PROXY, RELAY

Suite = list[tuple[Callable[[Stage, Group], object], Group]]

SIZES = {"small": "10 hits, 3 KB", "hundred": "100 hits, 32 KB", "pages": "10 pages, 250 KB"}
_proxy = partial(Case, PROXY)
_KEYS, _ROUTES = api_keys(10_000), {"routes": many_routes(1000)}


def _costs(*groups: Group) -> Suite:
    return [(cost.measure, group) for group in groups]


def _tool_calls(kind: str) -> Group:
    case = partial(Case, kind=kind, make_call=tool_call, paths=["/mcp"])
    cases = [
        case(PROXY, policy=mcp_routes("search")),
        _proxy("the same over REST", kind),
        case(FIRECRAWL_MCP, keys=["fc-bench-caller"]),
        case(FIRECRAWL_MCP_CROWDED, keys=["fc-bench-caller"]),
    ]
    return Group(SIZES[kind], cases)


def _fetches(kind: str, **options: Any) -> list[Case]:
    """A scrape or a map: through REST, through nginx with Lua, and as a tool call."""
    operation = corpus.operation(kind)
    rest = Case(PROXY, "", kind, rest_routes(operation), paths=[f"/v2/{operation}"], **options)
    mcp = replace(rest, policy=mcp_routes(operation), make_call=tool_call, paths=["/mcp"])
    return [rest, replace(rest, subject=LUA), replace(mcp, label="over MCP")]


def _paper_case(operation: str, kind: str, path: str, query: str, *fields: str) -> Case:
    path = f"/v2/search/research/papers{path}"
    policy = {"routes": {path: index_route(operation, *fields)}}
    target = path.replace("{id}", "arxiv%3A2401.00001") + query
    return _proxy(operation, kind, policy, get, [target])


_LITELLM = [
    Case(PROXY),
    Case(LITELLM, make_call=litellm_search, paths=["/v1/search/firecrawl"], keys=["sk-bench-key"]),
]

_AUTH = [
    _proxy("one API key"),
    _proxy("10,000 keys, one in use", policy=_KEYS, keys=[secret(5000)]),
    _proxy("10,000 keys, all in use", policy=_KEYS, keys=[secret(n) for n in range(10_000)]),
    _proxy(
        "cached JWT", policy=oauth("jwt", jwks_url="$ORIGIN/jwks"), keys=[issuer.signed_token()]
    ),
    _proxy(
        "cached introspected token",
        policy=oauth(
            "introspection", endpoint="$ORIGIN/introspect", client_id="bench", client_secret="bench"
        ),
        keys=[issuer.OPAQUE_TOKEN],
    ),
    _proxy(
        "passthrough",
        policy={"auth": {"callers": {"mode": "passthrough"}}} | upstream(caller_keys=True),
        keys=["fc-bench-caller"],
    ),
    _proxy("none", policy={"auth": None} | route(auth="none"), keys=[None]),
]

_STORES = [
    _proxy("plain route"),
    _proxy(
        "SQLite credits budget",
        policy={"store": {"path": "spend.db"}}
        | limits(budget={"credits": "1000000000/month"})
        | route(limits=["rate", "budget"]),
    ),
    _proxy("Redis rate", policy={"store": {"url": "$REDIS"}}),
]
_SHADOWS = [
    _proxy("no shadow"),
    _proxy("a shadow that agrees", shadow={}),
    _proxy(
        "a shadow with other keys and domains",
        shadow=api_keys(2) | route(results={"deny_domains": corpus.domains(10_000)}),
    ),
    _proxy(
        "a shadow that refuses every call",
        shadow=route(fields=FIELDS | {"tbs": {"required": True}}),
    ),
    _proxy(
        "a shadow that changes every call", shadow=route(fields=FIELDS | {"tbs": {"set": "qdr:y"}})
    ),
]
_CACHE = [Case(LUA), _proxy("cache hit", policy=route(cache="1h"), queries=250, cached=True)]

_SMALL = [
    _proxy("search"),
    *(
        _proxy(f"reply: {reply}", policy=route(reply=reply), reshaped=True)
        for reply in ("v1", "sources", "text")
    ),
    _proxy(
        "developer_search",
        "developer",
        {"routes": {"/v2/search/developer": index_route("developer_search", "query", "k")}},
        developer_search,
        ["/v2/search/developer"],
    ),
    _paper_case("papers", "papers", "", "?query={}&k=10", "query", "k"),
    _paper_case("paper", "paper", "/{id}", "", "query", "k"),
    _paper_case("related_papers", "papers", "/{id}/similar", "?intent={}&k=10", "intent", "k"),
    _proxy("TLS upstream", policy=upstream(url="$TLS_ORIGIN/$KIND", ca_file="$CA_FILE")),
    _proxy("refusal 401", keys=["wrong"], status=401),
    _proxy("refusal 400", make_call=partial(sdk_call, location="Berlin"), status=400),
    _proxy("refusal 429", policy=limits("1/day"), status=429),
    _proxy("10,000 denied domains", policy=route(results={"deny_domains": corpus.domains(10_000)})),
    _proxy("1,000 routes", policy=_ROUTES, paths=list(_ROUTES["routes"])),
]
_LARGE = [
    _proxy(SIZES["pages"], "pages"),
    _proxy(
        "max_chars: 5000",
        "pages",
        route(results={"deny_domains": corpus.DENIED, "max_chars": 5000}),
        reshaped=True,
    ),
    _proxy("reply: text", "pages", route(reply="text"), reshaped=True),
    _proxy("100 pages, 2.5 MB", "huge"),
]

_PAGE = [*_fetches("page"), _proxy("a search of that size", "brief")]
_BOOK = [
    *_fetches("book", most_connections=8),
    _proxy("a search of that size", "lengthy", most_connections=8),
]
_MAPS = [
    *_fetches("links", hits=corpus.LINKS, most_connections=1, least_seconds=3),
    _proxy("a search of 100 hits", "hundred", hits=100),
]

_MILLION = _proxy(
    "a million domains",
    policy=route(results={"deny_domains": {"file": lists.FILE}}),
    files={lists.FILE: partial(corpus.block_list, 1_000_000)},
)
_COMPANY = [
    _proxy("five domains"),
    _MILLION,
    _proxy("all screens", policy={"everyone": {"screens": SCREENS}}),
]

_IN_FLIGHT = [Case(PROXY, slow=True), Case(LUA, slow=True)]
_COMMANDS = [
    _proxy("serve until ready"),
    _proxy("--help"),
    _proxy("check with 1,000 routes and 10,000 keys", policy=_KEYS | _ROUTES),
]

SUITES: dict[str, Suite] = {
    "rest": _costs(
        *(
            Group(title, [Case(subject, kind=kind) for subject in (PROXY, LUA, RELAY)])
            for kind, title in SIZES.items()
        )
    ),
    "mcp": _costs(_tool_calls("small"), _tool_calls("pages")),
    "scrape": _costs(
        Group("a page of 30 KB", _PAGE),
        Group("a page of 250 KB", _fetches("chapter")),
        Group("a page of 1 MB", _BOOK),
    ),
    "map": _costs(Group(f"{corpus.LINKS:,} links", _MAPS)),
    "company": [
        (cost.measure, Group("guards on a small search", _COMPANY)),
        (cost.measure, Group("shadow policies", _SHADOWS)),
        (lists.measure, Group("loading a block list", [_proxy("five domains"), _MILLION])),
    ],
    "litellm": _costs(Group(SIZES["small"], _LITELLM)),
    "auth": _costs(Group("ways to authenticate", _AUTH)),
    "spend": _costs(Group("stores", _STORES), Group("cache", _CACHE)),
    "latency": [(latency.measure, Group("1,000 calls a second", [Case(LUA), Case(PROXY)]))],
    "capacity": [
        (capacity.measure_memory, Group(f"{capacity.IN_FLIGHT:,} calls in flight", _IN_FLIGHT)),
        (capacity.measure_commands, Group("commands", _COMMANDS)),
    ],
    "breadth": _costs(Group("small replies", _SMALL), Group("large replies", _LARGE)),
}
