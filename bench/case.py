"""What a case is, and the calls that cases make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from urllib.parse import quote

from bench import corpus, policies
from bench.client import Call
from bench.corpus import Json, encode
from bench.installs import Install, describe
from bench.rig import Rig, Server
from bench.upstream import Upstream

_PAGES: Json = {"scrapeOptions": {"formats": ["markdown"]}}
_ARGUMENTS: dict[str, Json] = {
    "hundred": {"limit": 100},
    "pages": {"limit": 10} | _PAGES,
    "huge": {"limit": 100} | _PAGES,
    "brief": {"limit": 10} | _PAGES,
    "lengthy": {"limit": 10} | _PAGES,
}
# Firecrawl's Python SDK adds these to a scrape that names a format.
_SDK_OPTIONS: Json = {
    "onlyMainContent": True,
    "removeBase64Images": True,
    "fastMode": False,
    "blockAds": True,
    "storeInCache": True,
    "maxAge": 14_400_000,
    "mobile": False,
}


def arguments(query: str, kind: str) -> Json:
    """The request that would bring this kind of reply."""
    if corpus.operation(kind) == "scrape":
        return {"url": corpus.url_for(query), "formats": ["markdown"]}
    if corpus.operation(kind) == "map":
        return {"url": corpus.url_for(query), "limit": corpus.LINKS}
    return {"query": query, "sources": ["web"]} | _ARGUMENTS.get(kind, {"limit": 10})


def sdk_call(path: str, query: str, kind: str, **extra: object) -> Call:
    options = _SDK_OPTIONS if corpus.operation(kind) == "scrape" else {}
    body = arguments(query, kind) | options | {"origin": "python-sdk@4.55.0"}
    return Call(path, encode(body | extra))


def tool_call(path: str, query: str, kind: str) -> Call:
    params = {"name": f"firecrawl_{corpus.operation(kind)}", "arguments": arguments(query, kind)}
    body = encode({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    # The newest revision that both servers speak.
    headers = ("Accept: application/json, text/event-stream", "MCP-Protocol-Version: 2025-11-25")
    return Call(path, body, headers=headers)


def litellm_search(path: str, query: str, _kind: str) -> Call:
    return Call(path, encode({"query": query, "max_results": 10}))


def developer_search(path: str, query: str, _kind: str) -> Call:
    return Call(path, encode({"query": query, "k": 10}))


def get(path: str, query: str, _kind: str) -> Call:
    """The query goes where the path has `{}`."""
    return Call(path.format(quote(query, safe="")))


@dataclass(frozen=True)
class Subject:
    """A program to measure. One that `screens` applies the policy and writes audit lines."""

    name: str
    start: Callable[[Rig, Upstream, "Case"], Server]
    screens: bool = False
    connections: int = 64
    warm_up: int = 1  # Seconds, and also the shortest round that gives a fair figure.


@dataclass(frozen=True)
class Case:
    subject: Subject
    label: str = ""
    kind: str = "small"
    policy: Json = field(default_factory=dict)
    make_call: Callable[[str, str, str], Call] = sdk_call
    paths: Sequence[str] = ("/v2/search",)
    keys: Sequence[str | None] = (policies.secret(0),)
    queries: int = 2000
    status: int = 200
    reshaped: bool = False  # The hits do not come back as the upstream wrote them.
    shadow: Json | None = None  # how a shadow differs from the policy, if there is one
    cached: bool = False
    slow: bool = False
    files: Mapping[str, Callable[[], str]] = field(default_factory=dict)  # beside the policy
    install: Install = field(default_factory=Install)
    most_connections: int | None = None
    least_seconds: int = 1  # of a round, where one call takes a fair part of a second
    hits: int = 0  # in a reply, where the cost of each is wanted

    @property
    def connections(self) -> int:
        return self.most_connections or self.subject.connections

    @property
    def shortest_round(self) -> int:
        return max(self.least_seconds, self.subject.warm_up)

    def run_by(self, install: Install) -> "Case":
        return replace(self, label=f"{self.name} ({describe(install)})", install=install)

    @property
    def name(self) -> str:
        return self.label or self.subject.name

    @property
    def upstream_path(self) -> str:
        return "slow" if self.slow else self.kind

    def calls(self) -> list[Call]:
        """Enough calls to use every query, path and key."""
        count = max(self.queries, len(self.paths), len(self.keys))
        turns = zip(corpus.queries(count), cycle(self.paths), cycle(self.keys))
        made = ((self.make_call(path, query, self.kind), key) for query, path, key in turns)
        return [Call(call.path, call.body, key, call.headers) for call, key in made]


@dataclass(frozen=True)
class Group:
    """Cases that take turns and share a table. Ratios are to the first."""

    title: str
    cases: Sequence[Case]
