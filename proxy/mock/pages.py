"""Fetching one page: what becomes of it, and what that costs."""

from dataclasses import dataclass, field

from proxy import jsontext
from proxy.mock import prices
from proxy.mock.account import Account, new_id
from proxy.mock.exchange import Rejected
from proxy.mock.schemas.checks import Json
from proxy.mock.web import Place

_STILL_PARSING = {
    "state": "processing_continues",
    "jobStatus": "running",
    "estimatedRemainingSeconds": 5,
    "retryAfterSeconds": 5,
}


@dataclass(frozen=True, slots=True)
class Failure:
    status: int
    code: str
    error: str
    credits: int = 0
    details: Json | None = None

    def rejected(self) -> Rejected:
        if self.details is None:
            return Rejected(self.status, self.error, code=self.code)
        wait = self.details["retryAfterSeconds"]
        return Rejected(self.status, self.error, wait, code=self.code, details=self.details)


FAILURES = {
    "dead": Failure(500, "SCRAPE_ALL_ENGINES_FAILED", "All scraping engines failed."),
    "dns": Failure(200, "SCRAPE_DNS_RESOLUTION_ERROR", "DNS resolution failed for the host."),
    "timeout": Failure(408, "SCRAPE_TIMEOUT", "The scrape operation timed out."),
    "processing": Failure(408, "SCRAPE_TIMEOUT", "The PDF is being processed.", 0, _STILL_PARSING),
    "unsupported": Failure(403, "UNSUPPORTED_SITE", "This site is not supported."),
    "uncached": Failure(
        404, "SCRAPE_LOCKDOWN_CACHE_MISS", "No cached copy exists.", prices.LOCKDOWN_MISS
    ),
    "injection": Failure(
        403, "SCRAPE_PROMPT_INJECTION_DETECTED", "A prompt injection.", prices.INJECTION_FOUND
    ),
}


@dataclass(slots=True)
class Page:
    """Holds no content, which is made when it is read, so a large job takes little memory."""

    source: str  # the caller's own text
    place: Place
    options: Json  # in v2's words
    at: float
    failure: Failure | None = None
    credits: int = 0
    pdf_pages: int = 0  # the pages of a PDF that were read
    tracked_at: float | None = None  # the last scrape with the same URL and tag
    visits: int = 0  # the earlier visits that its profile had saved
    id: str = field(default_factory=new_id)


def fetch(account: Account, source: str, options: Json, at: float) -> Page:
    """The page is priced but not billed, since a crawl may still refuse it."""
    place = Place.at(source)
    if is_blocked(place, options):
        is_redirected = "redirect" in place.words  # Then it is the final address that is blocked.
        failure = block_of(place.final.href if is_redirected else source)
        credits = prices.scans_of_block(options, 1 + is_redirected)
        return Page(source, place, options, at, failure, credits)
    page = Page(source, place, options, at, FAILURES.get(_failure(place, options)))
    if page.failure:
        page.credits = page.failure.credits + prices.scans(options, 1)
        return page
    if (parser := pdf_parser(options)) is not None:
        page.pdf_pages = int(min(place.pdf_pages, parser.get("maxPages", place.pdf_pages)))
    has_script = _remember(account, page)
    page.credits = prices.page(options, page.pdf_pages, place.is_on_x, has_script)
    page.credits += prices.scans(options, 2 if "redirect" in place.words else 1)
    return page


def is_blocked(place: Place, given: Json) -> bool:
    mode = given.get("threatProtection", {}).get("mode")
    return place.words.get("fail") == "blocked" and mode != "off"


def block_of(url: str) -> Failure:
    return Failure(403, "unsafe_domain_blocked", f"This URL ({url}) is blocked as a threat.")


def refuse_blocked_start(account: Account, urls: list[str], given: Json) -> None:
    """If one of a job's starting URLs is blocked, the scans of all of them are billed."""
    for url in urls:
        if is_blocked(Place.at(url), given):
            account.credits += prices.scans_of_block(given, len(urls))
            raise block_of(url).rejected()


def pdf_parser(options: Json) -> Json | None:
    """The first object among the PDF parsers holds their settings. With none, no PDF is parsed."""
    parsers = options.get("parsers", ["pdf"])
    objects = (each for each in parsers if isinstance(each, dict) and each["type"] == "pdf")
    return next(objects, {} if "pdf" in parsers else None)


def seconds(place: Place, options: Json, default: float = 0) -> float:
    """How long the fetch takes."""
    return min(float(place.words.get("slow", default)), _deadline(options))


def _deadline(options: Json) -> float:
    return float(options.get("timeout", 60_000) / 1000)


def _failure(place: Place, options: Json) -> str:
    asked = place.words.get("fail", "")
    if options.get("lockdown"):  # It reads the cache alone, and these options turn the cache off.
        is_capped = "maxPages" in (pdf_parser(options) or ())
        misses = is_capped or options.get("headers") or options.get("actions")
        return "uncached" if misses or asked == "uncached" else ""
    if float(place.words.get("slow", 0)) > _deadline(options):
        return "timeout"
    if asked == "uncached" or (asked == "injection" and not prices.checks_injection(options)):
        return ""
    return asked


def _remember(account: Account, page: Page) -> bool:
    """Updates what the team shares. Returns whether deterministicJson had its script already."""
    if profile := page.options.get("profile"):
        page.visits = account.profiles[profile["name"]]
        account.profiles[profile["name"]] += profile.get("saveChanges", True)
    has_script = False
    for each in page.options["formats"]:
        if each["type"] == "changeTracking":
            key = (page.place.asked.href, each.get("tag"))
            page.tracked_at, account.tracked[key] = account.tracked.get(key), page.at
        elif each["type"] == "deterministicJson":
            script = jsontext.encode_sorted([page.place.asked.href, each])
            has_script = script in account.scripts
            account.scripts.add(script)
    return has_script
