"""Scrape options: how a page is fetched, and in which formats it comes back."""

from collections.abc import Mapping
from typing import Any

from proxy.mock.schemas.checks import (
    NO_OPTIONS,
    PROMPT,
    TEXT,
    TEXTS,
    Check,
    Json,
    anything,
    each,
    either,
    flag,
    many,
    nullable,
    number,
    one_of,
    record,
    tagged,
    text,
    text_map,
    where,
    whole,
)
from proxy.mock.schemas.common import AUDIT_METADATA, LOCATION, THREAT_PROTECTION


def typed(items: list[Any]) -> list[Json]:
    """Firecrawl reads a bare name, such as `"pdf"`, as `{"type": "pdf"}`."""
    return [{"type": item} if type(item) is str else item for item in items]


def names(items: list[Any]) -> list[str]:
    return [item if type(item) is str else item["type"] for item in items]


def _is_closed(schema: Any) -> bool:
    """Firecrawl refuses a schema with an object that allows any key but names none."""
    if type(schema) is list:
        return all(map(_is_closed, schema))
    if type(schema) is not dict or "$ref" in schema:
        return True
    is_open = schema.get("type") == "object" and schema.get("additionalProperties") is True
    if is_open and not schema.keys() & {"properties", "patternProperties"}:
        return False
    return all(map(_is_closed, schema.values()))


JSON_SCHEMA = where(anything, _is_closed, "Schema contains invalid structure for OpenAI")

_VIEWPORT = record({"width": whole(1, 7680), "height": whole(1, 4320)}, "width height", False)
_SCREENSHOT = record(
    {"fullPage": flag, "quality": number(1, 100), "viewport": _VIEWPORT}, strict=False
)
_CHANGE_TRACKING = record(
    {
        "modes": many(one_of("json git-diff")),
        "tag": nullable(TEXT),
        "schema": JSON_SCHEMA,
        "prompt": TEXT,
    }
)
_SELECTOR = record(each("selector attribute", TEXT), "selector attribute")

_SEARCH_FORMATS = {
    **each("markdown html rawHtml links images summary product menu", NO_OPTIONS),
    "json": record(
        {"schema": JSON_SCHEMA, "prompt": PROMPT, "model": TEXT, "checkPromptInjection": flag}
    ),
    "question": record({"question": text(1, 10_000)}, "question"),
    "highlights": record({"query": text(1, 10_000)}, "query"),
    "query": record({"prompt": PROMPT, "mode": one_of("freeform directQuote")}, "prompt"),
    "screenshot": _SCREENSHOT,
}
_FORMATS = {
    **_SEARCH_FORMATS,
    **each("branding audio video rawBase64", NO_OPTIONS),
    "deterministicJson": record({"schema": JSON_SCHEMA, "prompt": PROMPT}),
    "attributes": record({"selectors": many(_SELECTOR)}, "selectors"),
    "changeTracking": _CHANGE_TRACKING,
}


def _named(kinds: Mapping[str, Check]) -> Check:
    item = tagged(kinds)
    return many(lambda value: item(*typed([value])))


def _formats(listed: Check) -> Check:
    for holds, message in (
        (
            lambda asked: sum(name.startswith("screenshot") for name in names(asked)) <= 1,
            "You may only specify one screenshot format",
        ),
        (
            lambda asked: "changeTracking" not in names(asked) or "markdown" in names(asked),
            "The changeTracking format requires the markdown format to be specified as well",
        ),
        (
            lambda asked: "rawBase64" not in names(asked) or len(asked) == 1,
            "The rawBase64 format cannot be combined with other formats",
        ),
    ):
        listed = where(listed, holds, message)
    return listed


_PDF = record(
    {
        "maxPages": whole(1, 10_000),
        "mode": one_of("fast auto ocr"),
        **each("pages pageMarkdown blocks pageMarkers refresh", flag),
    }
)

_PAPER_SIZES = one_of("A0 A1 A2 A3 A4 A5 A6 Letter Legal Tabloid Ledger")
_ACTION = tagged(
    {
        "wait": where(
            record({"milliseconds": whole(1), "selector": TEXT}, strict=False),
            lambda wait: ("milliseconds" in wait) != ("selector" in wait),
            "Either 'milliseconds' or 'selector' must be provided, but not both.",
        ),
        "click": record({"selector": TEXT, "all": flag}, "selector", False),
        "write": record({"text": TEXT}, "text", False),
        "press": record({"key": TEXT}, "key", False),
        "scroll": record({"direction": one_of("up down"), "selector": TEXT}, strict=False),
        "screenshot": _SCREENSHOT,
        "scrape": anything,
        "pdf": record({"landscape": flag, "scale": number(), "format": _PAPER_SIZES}, strict=False),
        "executeJavascript": record({"script": TEXT}, "script", False),
    }
)

_REDACTION = record(
    {
        "mode": one_of("accurate aggressive fast"),
        "entities": many(one_of("PERSON EMAIL PHONE LOCATION FINANCIAL SECRET")),
        "replaceStyle": one_of("tag mask remove"),
    }
)

_SHARED = {
    **each("onlyMainContent removeBase64Images blockAds storeInCache mobile fastMode", flag),
    **each("onlyCleanContent skipTlsVerification __experimental_omce __forceFirePDF", flag),
    **each("useMock __searchPreviewToken __experimental_omceDomain", TEXT),
    **each("includeTags excludeTags", TEXTS),
    **each("maxAge minAge", whole(0)),
    "headers": text_map,
    "actions": where(
        many(_ACTION), lambda actions: len(actions) <= 50, "Number of actions cannot exceed 50"
    ),
    "timeout": whole(1000),
    "waitFor": whole(0, 60_000),
    "proxy": one_of("basic stealth enhanced auto"),
    "location": LOCATION,
    "threatProtection": THREAT_PROTECTION,
    "auditMetadata": AUDIT_METADATA,
}

V2 = {
    **_SHARED,
    **each("lockdown checkPromptInjection safeMode", flag),
    "formats": _formats(_named(_FORMATS)),
    "parsers": _named({"pdf": _PDF, "image": NO_OPTIONS}),
    "redactPII": either(flag, _REDACTION),
    "profile": record({"name": text(1, 128), "saveChanges": flag}, "name", False),
}
V2_SEARCH = {**V2, "formats": _formats(_named(_SEARCH_FORMATS))}

_V1_SEARCH_FORMATS = "markdown html rawHtml links screenshot screenshot@fullPage extract json"
_V1_AGENT = record({"model": TEXT, "prompt": TEXT, "sessionId": TEXT}, strict=False)
_V1_EXTRACTION = record(
    {
        "mode": one_of("llm"),
        "schema": JSON_SCHEMA,
        **each("systemPrompt prompt", PROMPT),
        "temperature": number(),
        "agent": _V1_AGENT,
    }
)
_V1_FORMAT_OPTIONS = {
    "extract": "extract",
    "json": "jsonOptions",
    "changeTracking": "changeTrackingOptions",
}
V1 = {
    **_SHARED,
    "formats": _formats(many(one_of(f"{_V1_SEARCH_FORMATS} summary changeTracking branding"))),
    **each("extract jsonOptions", _V1_EXTRACTION),
    "changeTrackingOptions": _CHANGE_TRACKING,
    "parsePDF": flag,
    "geolocation": LOCATION,
    "agent": _V1_AGENT,
}
V1_SEARCH = {**V1, "formats": many(one_of(_V1_SEARCH_FORMATS))}


def as_v2(given: Json, version: str) -> Json:
    """Valid options in v2's words, with every format as an object."""
    if version == "v2":
        return given | {"formats": typed(given.get("formats", ["markdown"]))}
    formats = [
        {"type": name.partition("@")[0], **given.get(_V1_FORMAT_OPTIONS.get(name, ""), {})}
        for name in given.get("formats", ["markdown"])
    ]
    parsers = ["pdf"] if given.get("parsePDF", True) else []
    return {"proxy": "basic"} | given | {"formats": formats, "parsers": parsers}


def _waits(options: Json) -> int:
    """In milliseconds. A wait for a selector counts as one second."""
    waits = [action for action in options.get("actions", ()) if action["type"] == "wait"]
    return int(options.get("waitFor", 0) + sum(wait.get("milliseconds", 1000) for wait in waits))


def _has_extraction_options(options: Json) -> bool:
    """In v1, each of these two formats and its options need one another."""
    asked = options.get("formats", ())
    return all(
        (name in asked) == (_V1_FORMAT_OPTIONS[name] in options) for name in ("extract", "json")
    )


def with_options(fields: Mapping[str, Check], required: str = "") -> Check:
    """An object that holds scrape options, which must also agree with one another."""
    check = where(
        record(fields, required),
        lambda given: given.get("waitFor", 0) <= given.get("timeout", 120_000) / 2,
        "waitFor must not exceed half of timeout",
        "waitFor",
    )
    check = where(
        check,
        lambda given: _waits(given) <= 60_000,
        "Total wait time (waitFor + wait actions) cannot exceed 60 seconds",
    )
    if "jsonOptions" in fields:
        return where(
            check,
            _has_extraction_options,
            "When 'extract' or 'json' format is specified, corresponding options must be provided,"
            " and vice versa",
        )
    check = where(
        check,
        lambda given: not (given.get("lockdown") and "profile" in given),
        "A profile cannot be used with lockdown",
    )
    return where(
        check,
        lambda given: (
            not (
                given.get("checkPromptInjection") and "rawBase64" in names(given.get("formats", []))
            )
        ),
        "checkPromptInjection cannot be used with the rawBase64 format",
        "checkPromptInjection",
    )
