"""Firecrawl's price list, in credits."""

from proxy.firecrawl.catalogue import DEVELOPER_SEARCH, SEARCH, V1_LIMIT, Operation, Values

PAID_SOURCES = ("web", "news", "images")

_PER_TEN_HITS = 2
_PER_TEN_HITS_ZDR = 10
_PER_SCAN = 2
_SURCHARGE = 4
DEAR_FORMATS = ("json", "question", "query", "highlights")
DEAR_PROXIES = ("stealth", "enhanced", "auto")


def worst_case(operation: Operation, sent: Values, api: str) -> int:
    """The price if every hit that was asked for comes back."""
    if operation is not SEARCH:
        return price(operation, sent, sent.get("k", operation.fields["k"].default))
    limit = sent.get("limit", V1_LIMIT if api == "v1" else SEARCH.fields["limit"].default)
    sources = sum(source["type"] in PAID_SOURCES for source in sent.get("sources", ()))
    return price(operation, sent, limit * max(1, sources))


def price(operation: Operation, sent: Values, hits: int) -> int:
    tens = -(-hits // 10)
    if operation is not SEARCH:
        return tens * _PER_TEN_HITS if operation is DEVELOPER_SEARCH else 0
    per_ten = _PER_TEN_HITS_ZDR if "zdr" in sent.get("enterprise", ()) else _PER_TEN_HITS
    per_hit = _per_page(sent) if "scrapeOptions" in sent else 0
    if "threatProtection" in sent and sent["threatProtection"].get("mode") != "off":
        per_hit += _PER_SCAN
    return tens * per_ten + hits * per_hit


def formats(sent: Values) -> list[str]:
    """The page formats that a search asks for. They are the only switch that fetches pages."""
    named = sent.get("scrapeOptions", {}).get("formats", ())
    return [each if type(each) is str else each["type"] for each in named]


def _per_page(sent: Values) -> int:
    if not (names := formats(sent)):
        return 0
    dear = sum(name in names for name in DEAR_FORMATS)
    return 1 + _SURCHARGE * (dear + (sent["scrapeOptions"].get("proxy") in DEAR_PROXIES))
