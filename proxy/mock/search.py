"""Searches of the web."""

import re

from proxy.mock import pages, prices, web
from proxy.mock.account import new_id
from proxy.mock.documents import document
from proxy.mock.exchange import NOTE, Call, Rejected, crashed
from proxy.mock.schemas import search as schemas
from proxy.mock.schemas.checks import Check, Json
from proxy.mock.schemas.options import as_v2, names

NO_RESULTS = "nothing"  # the query that finds none

_DOMAINS = ("example.com", "example.org", "example.net")


def example_host(label: str, position: int) -> str:
    return f"{label}{position}.{_DOMAINS[(position - 1) % 3]}"


def valid_search(given: Json, schema: Check) -> Json:
    """As `exchange.valid`, but Firecrawl words the refusal of a search differently."""
    if issues := schema(given):
        raise Rejected(400, "Invalid request body", details=issues)
    return given


def v2(call: Call) -> Json:
    groups, credits = _search(call, valid_search(call.body(), schemas.V2), 10)
    return {"success": True, "data": groups, "creditsUsed": credits, "id": new_id()}


def v1(call: Call) -> Json:
    body = call.body()
    if type(body.get("query")) is not str:  # The real server reads it before it validates.
        raise crashed()
    hits = _search(call, valid_search(body, schemas.V1), 5)[0]["web"]
    for hit in hits:
        del hit["position"]
    warning = {} if hits else {"warning": "No search results found"}
    return {"success": True, "data": hits, "id": new_id(), **warning}


def _search(call: Call, body: Json, default_limit: int) -> tuple[dict[str, list[Json]], int]:
    query, words = body["query"], _words(body)
    count = 0 if query == NO_RESULTS else int(body.get("limit", default_limit))
    groups = {
        source: [_hit(source, query, words, n + 1) for n in range(count)]
        for source in names(body.get("sources") or ["web"])
        if source in ("web", "news", "images")
    }
    found = count * len(groups)
    billed = 0 if "gov" in names(body.get("categories", [])) else found
    credits = prices.results(billed, 10 if "zdr" in body.get("enterprise", ()) else 2)
    # Firecrawl asks its engine for twice the limit, and scans them all.
    credits += prices.scans(body, 2 * found)
    if body.get("scrapeOptions", {}).get("formats"):
        options = _page_options(body, call.version)
        credits += sum(_add_page(call, hit, options) for hits in groups.values() for hit in hits)
    call.account.credits += credits
    return groups, credits


def _words(body: Json) -> web.Words:
    """Domain filters bind only the host that the query steers to. Other hits take them as hints."""
    words = web.words_in(body["query"])
    if "host" not in words or set(names(body.get("categories", []))) - {"research", "pdf"}:
        return words  # Firecrawl's own indexes are never given the filters.
    host = words["host"].partition("@")[0].lower()
    operators = re.findall(r"(?<![\w-])(-?)site:([\w.-]+)", body["query"])

    def lists_host(domains: list[str]) -> bool:
        return any(web.is_under(host, domain.strip().lower()) for domain in domains)

    included = body.get("includeDomains") or [name for minus, name in operators if not minus]
    excluded = body.get("excludeDomains", []) + [name for minus, name in operators if minus]
    if lists_host(excluded) or (included and not lists_host(included)):
        del words["host"]
    return words


def _hit(source: str, query: str, words: web.Words, position: int) -> Json:
    url = web.link("https:", example_host(source, position), "/mock", words, position)
    hit: Json = {"url": url, "title": f"Mock result {position} for {query}"}
    if source == "news":
        hit |= {"snippet": NOTE, "date": "2 days ago"}
    elif source == "images":
        hit |= {"imageUrl": f"{url}.png", "imageWidth": 640, "imageHeight": 480}
    else:
        hit["description"] = NOTE
    hit["position"] = position
    return hit


def _page_options(body: Json, version: str) -> Json:
    """Pages inherit the search's deadline, its scans and its privacy, and are billed for them."""
    inherited = {name: body[name] for name in ("timeout", "threatProtection") if name in body}
    is_private = not {"zdr", "anon"}.isdisjoint(body.get("enterprise", ()))
    return as_v2(body["scrapeOptions"], version) | inherited | {"zeroDataRetention": is_private}


def _add_page(call: Call, hit: Json, options: Json) -> int:
    page = pages.fetch(call.account, hit["url"], options, call.account.clock.now())
    call.seconds = max(call.seconds, pages.seconds(page.place, options))
    if page.failure:
        hit["metadata"] = {"statusCode": 500, "error": page.failure.error, "proxyUsed": "basic"}
        return 0  # A search bills the sum of what its pages report.
    hit |= document(page)
    return page.credits
