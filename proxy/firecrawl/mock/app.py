"""The mock's routes and its account."""

import asyncio
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import parse_qsl, unquote

import msgspec

from proxy import jsontext
from proxy.errors import Refusal
from proxy.firecrawl import catalogue
from proxy.firecrawl.catalogue import Field, Operation, Values
from proxy.firecrawl.mock import results, validation
from proxy.firecrawl.price import PAID_SOURCES, formats, price
from proxy.wire.messages import Request, Response

NO_RESULTS = "nothing"  # the query that finds none

_SEARCH = catalogue.SEARCH.fields
_V1_FORMATS = Field(
    _SEARCH["tbs"].kind, many=True, choices=(*catalogue.V1_FORMATS, "screenshot@fullPage")
)
_V1_OPTIONS = {**_SEARCH["scrapeOptions"].fields, "formats": _V1_FORMATS}
_V1_FIELDS = {name: _SEARCH[name] for name in catalogue.V1_FIELDS} | {
    "scrapeOptions": replace(_SEARCH["scrapeOptions"], fields=_V1_OPTIONS)
}
_V1 = replace(catalogue.SEARCH, path=catalogue.V1_PATH, fields=_V1_FIELDS)

_ROUTES = [
    (re.compile(each.path.replace("{id}", "(?P<id>[^/]+)") + "/?", re.IGNORECASE), each)
    for each in (*catalogue.OPERATIONS.values(), _V1)
]
_DOCS = "https://docs.firecrawl.dev"
_PROBES = ("/v0/health/liveness", "/v0/health/readiness")


class Mock:
    def __init__(self, latency: float = 0.0) -> None:
        self.latency = latency
        self.calls = 0
        self.credits = 0

    async def handle(self, request: Request) -> Response:
        try:
            if request.fault:
                raise request.fault
            response = self._route(request)
        except Refusal as refusal:
            response = _error(refusal.status, refusal.with_traceback(None).message)
        if self.latency and request.path.lower().startswith((b"/v1", b"/v2")):
            await asyncio.sleep(self.latency)
        return response

    def _route(self, request: Request) -> Response:
        path = request.path.decode(errors="replace")
        if path == "/":
            return _json(200, {"message": "A mock Firecrawl API", "documentation_url": _DOCS})
        if path in _PROBES:
            return _json(200, {"status": "ok"})
        if path == "/mock/account":
            return _json(200, {"calls": self.calls, "credits": self.credits})
        for pattern, operation in _ROUTES:
            if (match := pattern.fullmatch(path)) and request.method.decode() in operation.accepts:
                self.calls += 1
                if request.method == b"GET":
                    given = validation.from_query(operation.fields, request.parameters())
                    given |= {name: unquote(part) for name, part in match.groupdict().items()}
                    return self._answer(operation, given)
                try:
                    return self._answer(operation, _body(request))
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    return _error(
                        400, "Bad request, malformed JSON", code="BAD_REQUEST_INVALID_JSON"
                    )
        return Response(404, b"<!DOCTYPE html><pre>Not found</pre>", "", "text/html; charset=utf-8")

    def _answer(self, operation: Operation, given: Values) -> Response:
        if operation is _V1 and type(given.get("query")) is not str:  # it fails before it validates
            return _error(500, "An error occurred", code="UNKNOWN_ERROR")
        details = list(validation.issues(operation.fields, given, [])) or [
            {"code": "custom", "path": [], "message": clash} for clash in _clashes(operation, given)
        ]
        if details:
            return _error(400, "Invalid request body", details=details)
        if operation.name != "search":
            found = _index(operation, given)
            self.credits += price(operation, given, len(found.get("results", ())))
            return _json(200, {"success": True} | found)
        groups = _search(
            given, catalogue.V1_LIMIT if operation is _V1 else _SEARCH["limit"].default
        )
        credits = price(catalogue.SEARCH, given, sum(map(len, groups.values())))
        self.credits += credits
        found = _as_v1(groups) if operation is _V1 else {"data": groups, "creditsUsed": credits}
        return _json(200, {"success": True} | found | {"id": str(uuid.uuid4())})


def _body(request: Request) -> Values:
    """Firecrawl reads forms too, so JSON that is labelled as one is refused."""
    if request.headers.get(b"content-type", b"").startswith(b"application/x-www-form-urlencoded"):
        return dict(parse_qsl(request.body.decode(), keep_blank_values=True))
    return msgspec.json.decode(request.body, type=Values)


def _as_v1(groups: dict[str, list[Values]]) -> Values:
    hits = [{key: hit[key] for key in hit if key != "position"} for hit in groups["web"]]
    return {"data": hits} if hits else {"data": [], "warning": "No search results found"}


def _names(given: Values, field: str) -> list[str]:
    return [each if type(each) is str else each["type"] for each in given.get(field, ())]


def _clashes(operation: Operation, given: Values) -> list[str]:
    categories = set(_names(given, "categories")) if operation is catalogue.SEARCH else set()
    clashes: Mapping[str, object] = {
        "includeDomains and excludeDomains cannot both be specified": (
            given.get("includeDomains") and given.get("excludeDomains")
        ),
        "The github category was removed": "github" in categories,
        "developer and gov must stand alone": (
            len(categories) > 1 and categories & {"developer", "gov"}
        ),
        "k needs query": operation is catalogue.PAPER and "k" in given and "query" not in given,
    }
    return [message for message, found in clashes.items() if found]


def _search(given: Values, default_limit: int) -> dict[str, list[Values]]:
    """Like the real server, it takes the domain lists as hints only."""
    query, pages = given["query"], formats(given)
    count = 0 if query == NO_RESULTS else given.get("limit", default_limit)
    return {
        source: [results.search_hit(source, query, n + 1, pages) for n in range(count)]
        for source in _names(given, "sources") or ["web"]
        if source in PAID_SOURCES
    }


def _index(operation: Operation, given: Values) -> Values:
    query = given.get("query")
    count = 0 if query == NO_RESULTS else given.get("k", operation.fields["k"].default)
    if operation is catalogue.DEVELOPER_SEARCH:
        passages = given.get("passages", 1)
        return {
            "results": [results.developer_hit(str(query), n + 1, passages) for n in range(count)]
        }
    if operation is catalogue.PAPER:
        read = {"paperId": given["id"], "query": query, "passages": results.passages(count)}
        return {"paper": results.paper(given["id"])} | (read if query else {})
    papers = {"results": [results.paper(f"mock:{n + 1}") for n in range(count)]}
    if operation is catalogue.PAPERS:
        return papers
    return {**papers, "poolSize": count, "truncated": False}


def _json(status: int, body: Values) -> Response:
    return Response(status, jsontext.encode(body))


def _error(status: int, message: str, **more: object) -> Response:
    return _json(status, {"success": False, "error": message, **more})
