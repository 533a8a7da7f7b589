"""Firecrawl's five search operations: their fields, types, bounds and defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from proxy.firecrawl.kinds import (
    BOOLEAN,
    DATE,
    DOMAIN,
    INTEGER,
    JSON_SCHEMA,
    OBJECT,
    PHRASE,
    SEGMENT,
    TAGGED,
    TEXT,
    Kind,
)

Values = dict[str, Any]

LARGEST = 2**53 - 1  # where Firecrawl's whole numbers end, being JavaScript's


@dataclass(frozen=True, eq=False)
class Field:
    kind: Kind
    about: str = ""
    many: bool = False
    required: bool = False
    min: float | None = None
    max: float | None = None
    max_items: int | None = None
    default: Any = None  # what Firecrawl uses when the field is absent
    choices: tuple[str, ...] = ()
    aliases: Mapping[str, Values] = field(default_factory=dict)  # other names for a tagged choice
    fields: Mapping[str, "Field"] = field(default_factory=dict)  # the keys of an object
    options: Mapping[str, Mapping[str, "Field"]] | None = None  # the keys of each tagged choice
    extras: frozenset[str] = frozenset()  # keys that official clients add unasked


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    path: str
    accepts: tuple[str, ...]  # methods; the first is the one we send
    fields: Mapping[str, Field]
    about: str


def _count(most: int, default: int | None, about: str) -> Field:
    return Field(INTEGER, about, min=1, max=most, default=default)


def _amount(default: int | None = None, about: str = "") -> Field:
    return Field(INTEGER, about, min=0, max=LARGEST, default=default)


def _flag(default: bool | None = None, about: str = "") -> Field:
    return Field(BOOLEAN, about, default=default)


def _texts(about: str = "") -> Field:
    return Field(TEXT, about, many=True)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_QUERY = Field(PHRASE, "What to search for.", required=True)
_ID = Field(SEGMENT, "A paper's id, such as arxiv:1706.03762 or doi:10.1000/xyz.", required=True)
_ATTRIBUTION = {"origin": Field(TEXT), "integration": Field(TEXT)}
_VIEWPORT = {"width": _count(7680, None, ""), "height": _count(4320, None, "")}

_FORMATS = Field(
    TAGGED,
    "Forms in which to fetch each result's page. Every page costs credits.",
    many=True,
    choices=_words(
        "markdown html rawHtml links images summary product menu json question highlights query"
        " screenshot"
    ),
    aliases={"screenshot@fullpage": {"type": "screenshot", "fullPage": True}},
    options={
        "json": {"schema": Field(JSON_SCHEMA), "prompt": Field(TEXT)},
        "question": {"question": Field(TEXT)},
        "highlights": {"query": Field(TEXT)},
        "query": {"prompt": Field(TEXT), "mode": Field(TEXT, choices=("freeform", "directQuote"))},
        "screenshot": {
            "fullPage": _flag(),
            "quality": _count(100, None, ""),
            "viewport": Field(OBJECT, fields=_VIEWPORT),
        },
    },
)

_SCRAPE_OPTIONS = Field(
    OBJECT,
    "Fetches the page behind each result.",
    fields={
        "formats": _FORMATS,
        "onlyMainContent": _flag(True, "Leave out menus, headers and footers."),
        "includeTags": _texts("CSS selectors to keep."),
        "excludeTags": _texts("CSS selectors to leave out."),
        "waitFor": _amount(0, "Milliseconds to let a page load."),
        "timeout": _count(LARGEST, None, "Milliseconds allowed for a page."),
        "maxAge": _amount(),
        "mobile": _flag(False),
        "skipTlsVerification": _flag(True),
        "removeBase64Images": _flag(True),
        "fastMode": _flag(False),
        "blockAds": _flag(True),
        "storeInCache": _flag(True),
        "proxy": Field(TEXT, choices=_words("basic stealth enhanced auto"), default="auto"),
        "location": Field(OBJECT, fields={"country": Field(TEXT), "languages": _texts()}),
    },
    extras=frozenset(
        _words("onlyMainContent removeBase64Images fastMode blockAds storeInCache mobile maxAge")
    )
    | {"timeout"},  # the Python SDK's v1 client
)

_THREAT_PROTECTION = Field(
    OBJECT,
    fields={
        "mode": Field(TEXT, choices=_words("off manual-only normal zscaler")),
        "riskScoreThreshold": _amount(),
        "blacklist": _texts(),
        "whitelist": _texts(),
        "blockedTlds": _texts(),
        "failurePolicy": Field(TEXT, choices=("open", "closed")),
    },
)

SEARCH = Operation(
    "search",
    "/v2/search",
    ("POST",),
    {
        "query": Field(PHRASE, "What to search for. Operators such as site: work.", required=True),
        "limit": _count(100, 10, "Results from each source."),
        "tbs": Field(TEXT, "A time range: qdr:h, qdr:d, qdr:w, qdr:m or qdr:y."),
        "filter": Field(TEXT, "A filter for the search engine."),
        "lang": Field(TEXT, "A language code, such as en.", default="en"),
        "country": Field(TEXT, "A country code, such as us.", default="us"),
        "location": Field(TEXT, "A place to search from, such as Berlin,Germany."),
        "sources": Field(
            TAGGED,
            "Where to search.",
            many=True,
            default=["web"],
            choices=_words("web news images alexandria skills"),
            aliases={"exchange": {"type": "alexandria"}},
        ),
        "categories": Field(
            TAGGED,
            "Kinds of page to keep to. developer must stand alone.",
            many=True,
            choices=_words("research pdf developer gov github"),
            aliases={
                name: {"type": "developer"}
                for name in _words("repo code docs devdex repo_search developer_index")
            },
        ),
        "includeDomains": Field(DOMAIN, "Only results from these domains.", many=True),
        "excludeDomains": Field(DOMAIN, "No results from these domains.", many=True),
        "safe": _flag(False, "Filter out explicit content."),
        "highlights": _flag(True, "Describe each result by the passages that match the query."),
        "enterprise": Field(
            TEXT, "Privacy modes of the account.", many=True, choices=_words("default anon zdr")
        ),
        "domainTools": _flag(),
        "toolDetail": Field(TEXT, choices=_words("compact summary full"), default="compact"),
        "threatProtection": _THREAT_PROTECTION,
        "scrapeOptions": _SCRAPE_OPTIONS,
        "timeout": _count(LARGEST, 60_000, "Milliseconds allowed for fetching pages."),
        "ignoreInvalidURLs": _flag(False),
        "asyncScraping": _flag(False),
        **_ATTRIBUTION,
    },
    "Search the live web. Use it for current events, and for facts that need a source.",
)

DEVELOPER_SEARCH = Operation(
    "developer_search",
    "/v2/search/developer",
    ("POST", "GET"),
    {
        "query": _QUERY,
        "k": _count(100, 10, "Results to return."),
        "passages": _count(5, 1, "Passages from each result."),
        "types": Field(TEXT, many=True, choices=_words("doc issue pull_request readme")),
        "repos": _texts("Repositories, as owner/name."),
        "sources": _texts("Documentation sources."),
        "topic": _texts("Repository topics."),
        "language": Field(TEXT, "A programming language."),
        "license": Field(TEXT),
        "min_stars": _amount(),
        "max_stars": _amount(),
        "archived": _flag(),
        "fork": _flag(),
        "skills": Field(TEXT, "Search agent skill files alone.", choices=("only",)),
        **_ATTRIBUTION,
    },
    "Search software documentation, READMEs, issues and pull requests. Use it for an API, an"
    " error message or a known bug. It returns the passages that match.",
)

PAPERS = Operation(
    "papers",
    "/v2/search/research/papers",
    ("GET",),
    {
        "query": _QUERY,
        "k": _count(500, 40, "Papers to return."),
        "authors": _texts("Names of authors."),
        "categories": _texts("Subject classes, such as cs.LG."),
        "from": Field(DATE, "The earliest date."),
        "to": Field(DATE, "The latest date."),
        "sort": Field(TEXT, "The order.", choices=("relevance", "date_desc")),
        **_ATTRIBUTION,
    },
    "Find research papers on a topic. Use it first: it gives the ids that the other paper tools"
    " need, with titles and abstracts.",
)

PAPER = Operation(
    "paper",
    "/v2/search/research/papers/{id}",
    ("GET",),
    {
        "id": _ID,
        "query": Field(PHRASE, "A question for the paper's text to answer."),
        "k": _count(50, 4, "Passages to return."),
        **_ATTRIBUTION,
    },
    "Get one paper's details by its id or, with a query, the passages of it that answer.",
)

RELATED_PAPERS = Operation(
    "related_papers",
    "/v2/search/research/papers/{id}/similar",
    ("GET",),
    {
        "id": _ID,
        "intent": Field(PHRASE, "What you hope to find; it ranks the papers.", required=True),
        "mode": Field(
            TEXT,
            "Papers that are alike, that cite it, or that it cites.",
            choices=_words("similar citers references"),
            default="similar",
        ),
        "k": _count(500, 40, "Papers to return."),
        "rerank": _flag(None, "Rank again by the intent."),
        "anchor": _texts("Ids of more papers to start from."),
        **_ATTRIBUTION,
    },
    "Follow the citations of papers that you already have. Use it to widen a literature search.",
)

OPERATIONS = {each.name: each for each in (SEARCH, DEVELOPER_SEARCH, PAPERS, PAPER, RELATED_PAPERS)}

# What official clients add to a REST call unasked.
CLIENT_EXTRAS = frozenset(
    _words("origin integration timeout ignoreInvalidURLs domainTools toolDetail")
)

V1_PATH = "/v1/search"
V1_LIMIT = 5
V1_FORMATS = _words("markdown html rawHtml links screenshot")
V1_FIELDS = _words(
    "query limit tbs filter lang country location timeout threatProtection scrapeOptions"
    " ignoreInvalidURLs origin integration"
)
