"""What Firecrawl bills, in credits."""

from proxy.mock.schemas.checks import Json

MAP = 1
LOCKDOWN_MISS = 1
INJECTION_FOUND = 5
AGENT_CAP = 2500  # where the request gives no maxCredits

_SURCHARGE = 4
_ON_X = 30
_FIRE_1 = 180  # Firecrawl bills its model's cost, with no bound. This stands for ten cents.


def results(count: int, per_ten: int = 2) -> int:
    """Results are billed by the ten, rounded up."""
    return -(-count // 10) * per_ten


def extract_tokens(characters: int) -> int:
    return 300 + -(-characters // 4)


def extract(tokens: int) -> int:
    """An extract is billed by its tokens alone, with no cap and nothing for its fetches."""
    return -(-tokens // 15)


def scans(given: Json, urls: int) -> int:
    """Only the normal mode asks a paid service about a URL. It is this account's default mode."""
    protection = given.get("threatProtection", {"mode": "off"})
    return 2 * urls if protection.get("mode", "normal") == "normal" else 0


def scans_of_block(given: Json, urls: int) -> int:
    """A block that the request did not ask for comes from the account's own threat protection."""
    return scans({"threatProtection": {}} | given, urls)


def page(options: Json, pdf_pages: int, is_on_x: bool, has_script: bool) -> int:
    """A page that was fetched. A stealth proxy, actions and the other formats add nothing."""
    formats = {each["type"]: each for each in options["formats"]}
    tracks_json = "json" in formats.get("changeTracking", {}).get("modes", ())
    surcharges = (
        formats.keys() & {"json", "extract"} or tracks_json,
        options.get("lockdown"),
        checks_injection(options),
    )
    credits = 1 + _SURCHARGE * sum(map(bool, surcharges))
    if "deterministicJson" in formats:
        credits = (3 if has_script else 10) + _SURCHARGE * checks_injection(options)
    if "agent" in options or any("agent" in each for each in formats.values()):
        credits = _FIRE_1
    credits += _SURCHARGE * bool(formats.keys() & {"question", "query"})
    credits += _SURCHARGE * len(formats.keys() & {"highlights", "audio", "video"})
    credits += _ON_X * is_on_x
    credits += bool(options.get("zeroDataRetention") and not options.get("lockdown"))
    further = max(0, pdf_pages - 1)
    is_redacted = options.get("redactPII", False) is not False
    return credits + further + _SURCHARGE * (1 + further) * is_redacted


def checks_injection(options: Json) -> bool:
    return any(each.get("checkPromptInjection") for each in (options, *options["formats"]))
