"""`search`: the live web, with or without the pages behind its hits."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from proxy.firecrawl import timing
from proxy.firecrawl.fetching import Fetching, Pages
from proxy.firecrawl.fields import (
    ATTRIBUTION,
    Changes,
    Values,
    amount,
    essential,
    flag,
    hit_count,
    option,
    restriction,
    words,
)
from proxy.firecrawl.kinds import CODE, DOMAIN, LABEL, OBJECT, PHRASE, TAGGED, as_list
from proxy.firecrawl.operation import MAY_FETCH, Api, Dialect, Signature, Terms
from proxy.firecrawl.page_options import FORMATS, PAGE_OPTIONS, SEARCH_FORMATS, THREAT_PROTECTION
from proxy.firecrawl.page_prices import X_DOMAINS, X_HOSTS, page_price, scan_price
from proxy.firecrawl.shapes.hits import Hits
from proxy.firecrawl.shapes.reply import Reply

_PAID_SOURCES = ("web", "news", "images")
_FILTERED_CATEGORIES = ("research", "pdf")  # the others are never given the domain filters
_PER_TEN_HITS = 2
_PER_TEN_HITS_ZDR = 10
_SCANNED_PER_HIT = 2  # Firecrawl asks its engine for twice the limit, and scans them all

_WEB = [{"type": "web"}]

# A search fetches pages if it names a format. Without one, the other options do nothing.
_FORMATS = replace(
    FORMATS,
    about="Forms in which to fetch each result's page. Every page costs credits.",
    choices=SEARCH_FORMATS,
    default=None,
    fetches=True,
)
_SCRAPE_OPTIONS = option(
    OBJECT,
    "Fetches the page behind each result.",
    fields=PAGE_OPTIONS | {"formats": _FORMATS},
    forgives_defaults=True,
)

_FIELDS = {
    "query": essential(
        PHRASE, "What to search for. Operators such as site: work.", is_audited=True
    ),
    "limit": hit_count(10, 100, "Results from each source.", binds="max"),
    "tbs": option(LABEL, "A time range: qdr:h, qdr:d, qdr:w, qdr:m or qdr:y."),
    "filter": option(LABEL, "A filter for the search engine."),
    "lang": option(CODE, "A language code, such as en.", default="en", spelt_in=("location",)),
    "country": option(
        CODE,
        "A country code, such as us.",
        default="us",
        derived_from="location",
        spelt_in=("location",),
    ),
    "location": option(LABEL, "A place to search from, such as Berlin,Germany."),
    "sources": option(
        TAGGED,
        "Where to search.",
        many=True,
        default=["web"],
        narrower="less",
        choices=words("web news images alexandria skills"),
        aliases={"exchange": {"type": "alexandria"}},
    ),
    "categories": option(
        TAGGED,
        "Kinds of page to keep to. developer must stand alone.",
        many=True,
        choices=words("research pdf developer gov github"),
        aliases={
            name: {"type": "developer"}
            for name in words("repo code docs devdex repo_search developer_index")
        },
    ),
    # Firecrawl takes these two lists as hints only, so they are enforced on the reply.
    "includeDomains": restriction(
        DOMAIN,
        "Only results from these domains.",
        many=True,
        narrower="less",
        binds="allow_domains",
        is_announced=True,
    ),
    "excludeDomains": option(
        DOMAIN, "No results from these domains.", many=True, narrower="more", binds="deny_domains"
    ),
    "safe": flag(False, "Filter out explicit content."),
    "highlights": flag(
        True, "Describe each result by the passages that match the query.", quotes_pages=True
    ),
    "enterprise": option(
        CODE, "Privacy modes of the account.", many=True, choices=words("default anon zdr")
    ),
    "domainTools": flag(),
    "toolDetail": option(CODE, choices=words("compact summary full"), default="compact"),
    "threatProtection": THREAT_PROTECTION,
    "scrapeOptions": _SCRAPE_OPTIONS,
    "timeout": amount(60_000, "Milliseconds allowed for fetching pages.", least=1),
    "ignoreInvalidURLs": flag(False),
    "asyncScraping": flag(False),
    **ATTRIBUTION,
}

_V1_LIMIT = replace(_FIELDS["limit"], default=5)
_V1_FORMATS = replace(_FORMATS, choices=words("markdown html rawHtml links screenshot"))
_V2_OPTIONS = words("lockdown checkPromptInjection safeMode parsers redactPII profile")
_V1_OPTIONS = {name: field for name, field in PAGE_OPTIONS.items() if name not in _V2_OPTIONS}
_V1_FIELDS = {
    name: _FIELDS[name]
    for name in words(
        "query tbs filter lang country location timeout threatProtection ignoreInvalidURLs"
        " origin integration"
    )
} | {
    "limit": _V1_LIMIT,
    "scrapeOptions": replace(_SCRAPE_OPTIONS, fields=_V1_OPTIONS | {"formats": _V1_FORMATS}),
}


class Search(Fetching):
    name = "search"
    about = "Search the live web. Use it for current events, and for facts that need a source."
    methods = ("POST",)
    apis = {"v2": Api("/v2/search", _FIELDS), "v1": Api("/v1/search", _V1_FIELDS)}
    effect = MAY_FETCH
    shape = Hits()
    omissible = frozenset(_FIELDS)
    options_key = "scrapeOptions"
    forgives_defaults = False

    def fetches(self, values: Values) -> bool:
        return "scrapeOptions" in values and "formats" in values["scrapeOptions"]

    def overhead(self, sent: Values, api: str) -> int:
        return _price_of_hits(sent, self._most_hits(sent, api))

    def pages(self, sent: Values, api: str) -> Pages:
        hits = self._most_hits(sent, api)
        return Pages(unknown=hits) if _may_find_x(sent) else Pages(ordinary=hits)

    def billed_options(self, sent: Values) -> Values:
        """Pages inherit the search's threat protection and its zero data retention."""
        scans = {"threatProtection": sent["threatProtection"]} if scan_price(sent) else {}
        is_private = not {"anon", "zdr"}.isdisjoint(sent.get("enterprise", ()))
        return self.options_in(sent) | scans | {"zeroDataRetention": is_private}

    def cost(self, sent: Values, reply: Reply) -> int:
        pages = reply.page_credits() if self.fetches(sent) else 0
        if pages is None:
            fetched = reply.hits - sum(page.has_failed for page in reply.pages())
            pages = fetched * page_price(self.billed_options(sent))
        return _price_of_hits(sent, reply.hits) + pages

    def may_keep(self, values: Values) -> bool:
        # An enterprise search is meant to leave no trace.
        return "enterprise" not in values and super().may_keep(values)

    def bound(self, sent: Values, api: str, terms: Terms, changes: Changes) -> Values:
        timing.end_in_time(sent, terms.seconds, changes)
        if "timeout" in sent["scrapeOptions"]:
            options = sent["scrapeOptions"] = sent["scrapeOptions"].copy()
            timing.end_in_time(options, terms.seconds, changes, "scrapeOptions.")
        return super().bound(sent, api, terms, changes)

    def without_x(self, sent: Values, dialect: Dialect, changes: Changes) -> Values | None:
        if "includeDomains" in sent:
            others = [domain for domain in sent["includeDomains"] if not _overlaps_x(domain)]
            changes["includeDomains"] = "dropped"
            return sent | {"includeDomains": others} if others else None
        if "excludeDomains" in dialect.omit:
            return None
        changes["excludeDomains"] = "set"
        excluded = dict.fromkeys([*sent.get("excludeDomains", ()), *X_DOMAINS])
        return sent | {"excludeDomains": [*excluded]}

    def spell(self, sent: Values, dialect: Dialect) -> None:
        if dialect.api == "v1":
            _spell_options_for_v1(sent)
        elif "sources" not in sent:
            sent["sources"] = _WEB  # without any, Firecrawl may add sources of its own
        if "includeDomains" in sent and "includeDomains" not in dialect.omit:
            sent.pop("excludeDomains", None)  # Firecrawl refuses the two together

    def remarks(self, fetches_pages: bool) -> tuple[str, ...]:
        if fetches_pages:
            return ("It can fetch the pages too, which costs credits for each one.",)
        return ("It returns links with short descriptions, and fetches no page.",)

    def tools(self) -> Mapping[str, Signature]:
        return {"firecrawl_search": self.signature}

    @cached_property
    def signature(self) -> Signature:
        return Signature(self, _FIELDS, "POST", self.about, repair=_split_location)

    @cached_property
    def v1_signature(self) -> Signature:
        fields, supplied = _FIELDS | {"limit": _V1_LIMIT}, {"limit": _V1_LIMIT.default}
        return replace(self.signature, fields=fields, supplied=supplied, reply="v1")

    def _most_hits(self, sent: Values, api: str) -> int:
        limit: int = sent.get("limit") or self.apis[api].fields["limit"].default
        return limit * max(
            1, sum(each["type"] in _PAID_SOURCES for each in sent.get("sources", ()))
        )


def _price_of_hits(sent: Values, hits: int) -> int:
    per_ten = _PER_TEN_HITS_ZDR if "zdr" in sent.get("enterprise", ()) else _PER_TEN_HITS
    return -(-hits // 10) * per_ten + hits * _SCANNED_PER_HIT * scan_price(sent)


def _may_find_x(sent: Values) -> bool:
    if any(each["type"] not in _FILTERED_CATEGORIES for each in sent.get("categories", ())):
        return True
    if "includeDomains" in sent:
        return any(map(_overlaps_x, sent["includeDomains"]))
    excluded = sent.get("excludeDomains", ())
    return not all(domain in excluded for domain in X_DOMAINS)


def _overlaps_x(domain: str) -> bool:
    return not domain or domain in X_HOSTS  # `check` gives an empty domain to mean any.


def _split_location(arguments: Values, ruled: Collection[str]) -> Values:
    """Older clients send `location: {country, languages}` in place of `country` and `lang`."""
    location = OBJECT.read(arguments["location"]) if "location" in arguments else None
    if location is None or not location.keys() <= {"country", "languages"}:
        return arguments
    languages = as_list(location.get("languages"))
    parts = {"country": location.get("country"), "lang": languages[0] if languages else None}
    if any(part and type(part) is not str for part in parts.values()):
        return arguments
    listed = {name: part for name, part in parts.items() if part and name in ruled}
    return {name: value for name, value in arguments.items() if name != "location"} | listed


def _spell_options_for_v1(sent: Values) -> None:
    if "scrapeOptions" not in sent:
        return
    options = sent["scrapeOptions"] = sent["scrapeOptions"].copy()
    if "formats" in options:
        options["formats"] = [
            each["type"] + ("@fullPage" if each.get("fullPage") else "")
            for each in options["formats"]
        ]
    if options.pop("parsers", None) == []:
        options["parsePDF"] = False
