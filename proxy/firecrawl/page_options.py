"""How a page is fetched. Every operation that fetches pages takes these options."""

from typing import Any

from proxy.firecrawl.fields import Field, Values, amount, essential, flag, option, words
from proxy.firecrawl.kinds import CODE, JSON_SCHEMA, LABEL, NUMBER, OBJECT, TAGGED, TEXT, TEXT_MAP

MAX_PDF_PAGES = 10_000
MIN_TIMEOUT = 1000
USUAL_MAX_AGE = 2 * 86_400_000  # milliseconds for which Firecrawl's own cache serves a page

PROMPT = option(TEXT, max_length=10_000)
_VIEWPORT = {"width": amount(least=1, most=7680), "height": amount(least=1, most=4320)}
_SCREENSHOT = {
    "fullPage": flag(),
    "quality": amount(least=1, most=100),
    "viewport": option(OBJECT, fields=_VIEWPORT, is_whole=True),
}
_EXTRACTION = {"schema": option(JSON_SCHEMA), "prompt": PROMPT}
_SELECTOR = {"selector": essential(TEXT), "attribute": essential(TEXT)}

SEARCH_FORMATS = words(
    "markdown html rawHtml links images summary product menu json question highlights query"
    " screenshot"
)
FORMAT_OPTIONS = {
    "json": _EXTRACTION | {"model": option(CODE), "checkPromptInjection": flag(False)},
    "question": {"question": PROMPT},
    "highlights": {"query": PROMPT},
    "query": {"prompt": PROMPT, "mode": option(CODE, choices=("freeform", "directQuote"))},
    "screenshot": _SCREENSHOT,
    "deterministicJson": _EXTRACTION,
    "attributes": {"selectors": essential(OBJECT, many=True, fields=_SELECTOR)},
    "changeTracking": _EXTRACTION
    | {"modes": option(CODE, many=True, choices=("json", "git-diff")), "tag": option(TEXT)},
}
FORMATS = option(
    TAGGED,
    "Forms in which to return the page. Some cost more credits.",
    many=True,
    default=["markdown"],
    narrower="less",
    choices=SEARCH_FORMATS
    + words("branding audio video rawBase64 deterministicJson attributes changeTracking"),
    aliases={"screenshot@fullpage": {"type": "screenshot", "fullPage": True}},
    options=FORMAT_OPTIONS,
    acting_choices=("changeTracking",),
)

PDF_OPTIONS = {
    "maxPages": amount(None, "Pages to read of a PDF. Each costs a credit.", 1, MAX_PDF_PAGES),
    "mode": option(CODE, choices=words("fast auto ocr")),
    **{name: flag() for name in words("pages pageMarkdown blocks pageMarkers refresh")},
}
PDF_PARSER = {"type": "pdf"}  # Firecrawl uses it where a request names no parsers.
_PARSERS = option(
    TAGGED,
    "Kinds of file to turn into text. With none, a PDF comes back as base64.",
    many=True,
    default=["pdf"],
    choices=("pdf", "image"),
    options={"pdf": PDF_OPTIONS},
    takes_empty_list=True,
    unruled=([],),
)

_PAPER_SIZES = words("A0 A1 A2 A3 A4 A5 A6 Letter Legal Tabloid Ledger")
_ACTION_OPTIONS = {
    "wait": {"milliseconds": amount(least=1, most=60_000), "selector": option(TEXT)},
    "click": {"selector": essential(TEXT), "all": flag()},
    "write": {"text": essential(TEXT), "selector": option(TEXT)},
    "press": {"key": essential(TEXT)},
    "scroll": {"direction": option(CODE, choices=("up", "down")), "selector": option(TEXT)},
    "screenshot": _SCREENSHOT,
    "scrape": {},
    "pdf": {
        "landscape": flag(),
        "scale": option(NUMBER),
        "format": option(CODE, choices=_PAPER_SIZES),
    },
    "executeJavascript": {"script": essential(TEXT)},
}
_ACTIONS = option(
    TAGGED,
    "Steps to take in the browser before the page is read.",
    many=True,
    max_items=50,
    choices=(*_ACTION_OPTIONS,),
    aliases={"generatepdf": {"type": "pdf"}},
    options=_ACTION_OPTIONS,
    is_sequence=True,
    acts=True,
    roams=True,
)

_REDACTION = {
    "mode": option(CODE, choices=words("accurate aggressive fast")),
    "entities": option(
        CODE, many=True, choices=words("PERSON EMAIL PHONE LOCATION FINANCIAL SECRET")
    ),
    "replaceStyle": option(CODE, choices=words("tag mask remove")),
}

THREAT_PROTECTION = option(
    OBJECT,
    fields={
        "mode": option(CODE, choices=words("off manual-only normal zscaler")),
        "riskScoreThreshold": amount(),
        "blacklist": option(CODE, many=True),
        "whitelist": option(CODE, many=True),
        "blockedTlds": option(CODE, many=True),
        "failurePolicy": option(CODE, choices=("open", "closed")),
    },
)

# A map takes these too.
REQUEST_OPTIONS = {
    "headers": option(TEXT_MAP, "HTTP headers to send to the site."),
    "location": option(
        OBJECT,
        "Where to fetch from.",
        fields={"country": option(CODE), "languages": option(CODE, many=True)},
        is_whole=True,
    ),
    "threatProtection": THREAT_PROTECTION,
    "auditMetadata": option(OBJECT, fields={"username": essential(TEXT, max_length=1024)}),
}


def _shaping(default: bool, about: str = "") -> Field:
    return flag(default, about, only_shapes=True)


def _milliseconds(default: int | None, about: str, **more: Any) -> Field:
    return amount(default, f"Milliseconds {about}.", **more)


PAGE_OPTIONS = {
    "formats": FORMATS,
    "parsers": _PARSERS,
    "onlyMainContent": _shaping(True, "Leave out menus, headers and footers."),
    "onlyCleanContent": flag(False),
    "includeTags": option(LABEL, "CSS selectors to keep.", many=True),
    "excludeTags": option(LABEL, "CSS selectors to leave out.", many=True),
    "waitFor": _milliseconds(0, "to let a page load", most=60_000),
    "timeout": _milliseconds(None, "allowed for a page", least=MIN_TIMEOUT, only_shapes=True),
    "maxAge": _milliseconds(None, "for which a cached copy will do", only_shapes=True),
    "minAge": amount(),
    "mobile": _shaping(False),
    "skipTlsVerification": flag(True, unruled=(False,)),
    "removeBase64Images": _shaping(True),
    "fastMode": _shaping(False),
    "blockAds": _shaping(True),
    "storeInCache": _shaping(True),
    "proxy": option(CODE, choices=words("basic stealth enhanced auto"), default="auto"),
    "actions": _ACTIONS,
    "lockdown": flag(False, "Use Firecrawl's cache alone, and never contact the site."),
    "checkPromptInjection": flag(False),
    "redactPII": flag(False, "Take personal data out of the page.", fields=_REDACTION),
    "safeMode": flag(),
    "profile": option(
        OBJECT,
        "A browser profile, which keeps cookies between calls.",
        fields={"name": essential(TEXT, max_length=128), "saveChanges": flag(True)},
        is_whole=True,
        acts=True,
    ),
    **REQUEST_OPTIONS,
}


def capped_parsers(options: Values, most: int) -> list[Values]:
    """The parsers of these options, changed to read at most this many pages of a PDF."""
    return [
        each | {"maxPages": min(most, each.get("maxPages", most))}
        if each["type"] == "pdf"
        else each
        for each in options.get("parsers", [PDF_PARSER])
    ]
