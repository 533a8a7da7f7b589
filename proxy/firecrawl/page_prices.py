"""What a fetched page costs, in credits."""

from proxy.firecrawl.fields import Values

ON_X = 30  # extra credits for a profile or a post on X
X_DOMAINS = ("twitter.com", "x.com")
X_HOSTS = frozenset(label + domain for domain in X_DOMAINS for label in ("", "www.", "mobile."))
PER_SCAN = 2
BLOCKED = "unsafe_domain_blocked"  # the code of a URL that threat protection refused

_SURCHARGE = 4
_SCRIPTED = 10  # deterministicJson, in place of the one credit of a page
_SURCHARGED_FORMATS = ({"question", "query"}, {"highlights"}, {"audio"}, {"video"})
_FAILURES = {"SCRAPE_LOCKDOWN_CACHE_MISS": 1, "SCRAPE_PROMPT_INJECTION_DETECTED": 1 + _SURCHARGE}


def page_price(options: Values) -> int:
    """For an ordinary page, or the first page of a PDF."""
    formats = {each["type"]: each for each in map(_typed, options.get("formats", ()))}
    surcharges = (
        "json" in formats or "json" in formats.get("changeTracking", {}).get("modes", ()),
        any(each.get("checkPromptInjection") for each in (options, *formats.values())),
        options.get("lockdown"),
        options.get("redactPII"),
        *(not names.isdisjoint(formats) for names in _SURCHARGED_FORMATS),
    )
    base = _SCRIPTED if "deterministicJson" in formats else 1
    retention = bool(options.get("zeroDataRetention") and not options.get("lockdown"))
    return base + _SURCHARGE * sum(map(bool, surcharges)) + retention + scan_price(options)


def further_pdf_page_price(options: Values) -> int:
    return 1 + _SURCHARGE * bool(options.get("redactPII"))


def failed_page_price(options: Values, code: str) -> int:
    if code == BLOCKED:
        return blocked_scan_price(options)
    return _FAILURES.get(code, 0) + scan_price(options)


def blocked_scan_price(options: Values) -> int:
    """If the request asked for no threat protection, a block shows that the account has it on."""
    return scan_price(options) if "threatProtection" in options else PER_SCAN


def scan_price(options: Values) -> int:
    """For each URL that threat protection looks at.

    Only the mode `normal` asks a paid service. With no `mode`, that may be the account's.
    """
    protection = options.get("threatProtection")
    return (
        PER_SCAN if protection is not None and protection.get("mode", "normal") == "normal" else 0
    )


def _typed(format_: Values | str) -> Values:
    return {"type": format_} if isinstance(format_, str) else format_  # a v1 upstream gets names
