"""Starting a crawl: which of a site's pages it will fetch."""

import math
import re
from collections.abc import Callable
from itertools import islice
from urllib.parse import urlsplit

from proxy.mock import pages
from proxy.mock.exchange import Call, Rejected
from proxy.mock.jobs import following
from proxy.mock.jobs.paged import PagedJob
from proxy.mock.schemas import fetching as schemas
from proxy.mock.schemas.checks import Json
from proxy.mock.schemas.options import as_v2
from proxy.mock.web import Place, is_under

_DEFAULTS: Json = {
    "includePaths": [],
    "excludePaths": [],
    "limit": 10_000,
    "crawlEntireDomain": False,
    "allowExternalLinks": False,
    "allowSubdomains": False,
    "ignoreRobotsTxt": False,
    "deduplicateSimilarURLs": True,
    "ignoreQueryParameters": False,
    "regexOnFullURL": False,
}
_VERSION_DEFAULTS: dict[str, Json] = {
    "v2": {"sitemap": "include"},
    "v1": {"maxDepth": 10, "allowBackwardLinks": False, "ignoreSitemap": False},
}

# What the mock's model makes of any prompt: the worst that a real one could.
_GENERATED: Json = {
    "limit": 20_000,
    "crawlEntireDomain": True,
    "allowExternalLinks": True,
    "allowSubdomains": True,
}


def start(call: Call) -> Json:
    following.check_idempotency_key(call)
    body = call.valid_body(schemas.CRAWL)
    place = Place.at(body["url"])
    if place.words.get("fail") == "unsupported":
        raise pages.FAILURES["unsupported"].rejected()
    pages.refuse_blocked_start(call.account, [body["url"]], body.get("scrapeOptions", {}))
    generated = _GENERATED if body.get("prompt") else {}
    scope = _DEFAULTS | _VERSION_DEFAULTS[call.version] | generated | body
    if _depth(place.asked.pathname) > scope.get("maxDepth", math.inf):
        raise Rejected(400, "URL depth exceeds the specified maxDepth", code="BAD_REQUEST")
    options = as_v2(body.get("scrapeOptions", {}), call.version)
    options["zeroDataRetention"] = body.get("zeroDataRetention", False)

    job = PagedJob(call.account, "crawl", body, place)
    job.scope = {name: scope[name] for name in scope if name not in ("url", "prompt", "webhook")}
    job.scope["scrapeOptions"] = options
    home = place.final.hostname  # A crawl adopts the host on which its start ends.
    job.may_end_at = lambda page: _allows_host(scope, home, page.final.hostname)
    most = min(max(0, math.ceil(scope["limit"]) - 1), 10**6)  # The start is always fetched.
    job.add([body["url"], *islice(filter(_follows(scope, home), place.links()), most)], options)
    call.board.schedule(job)
    reply = following.started(call, job, "crawl")
    if generated:
        reply |= {"promptGeneratedOptions": generated, "finalCrawlerOptions": job.scope}
    return reply


def _follows(scope: Json, home: str) -> Callable[[str], bool]:
    try:
        included = [re.compile(each) for each in scope["includePaths"]]
        excluded = [re.compile(each) for each in scope["excludePaths"]]
    except (re.error, OverflowError, RecursionError) as error:
        raise Rejected(400, f"Invalid regular expression: {error}") from None
    has_sitemap = scope.get("sitemap") != "skip" and not scope.get("ignoreSitemap")
    finds_links = has_sitemap or scope.get("maxDiscoveryDepth", 1) >= 1

    def follows(url: str) -> bool:
        parts = urlsplit(url)
        host, path = parts.hostname or "", parts.path
        text = url if scope["regexOnFullURL"] else path
        if not finds_links or not _allows_host(scope, home, host):
            return False
        if _depth(path) > scope.get("maxDepth", math.inf):
            return False
        if any(pattern.search(text) for pattern in excluded):
            return False
        is_external = scope["allowExternalLinks"] and host != home
        return is_external or not included or any(pattern.search(text) for pattern in included)

    return follows


def _allows_host(scope: Json, home: str, host: str) -> bool:
    """For Firecrawl, `allowSubdomains` also allows the parent domain and its other subdomains."""
    home = home.removeprefix("www.")
    if scope["allowExternalLinks"] or host.removeprefix("www.") == home:
        return True
    return bool(scope["allowSubdomains"]) and is_under(host, ".".join(home.split(".")[-2:]))


def _depth(path: str) -> int:
    return sum(map(bool, path.split("/")))
