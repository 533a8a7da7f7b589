"""`crawl`: a job that reads the pages of a site."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from proxy.firecrawl import job_options, spellings
from proxy.firecrawl.fetching import Fetching, Pages
from proxy.firecrawl.fields import Values, amount, essential, flag, hit_count, option
from proxy.firecrawl.job_start import JobStart
from proxy.firecrawl.kinds import NUMBER, TEXT, TEXT_MAP, URL
from proxy.firecrawl.operation import STARTS_JOB, Api, Dialect, JobKind, Signature
from proxy.firecrawl.page_options import PROMPT
from proxy.firecrawl.scope import SCOPE
from proxy.firecrawl.shapes.status import PagesStatus

_USUAL_LIMIT = 100  # Firecrawl's own is 10,000

_SCOPE = SCOPE | {"ignoreQueryParameters": flag(False, "Read a path once, whatever its query.")}
_FIELDS = {
    "url": essential(URL, "Where to start.", is_audited=True),
    "limit": hit_count(_USUAL_LIMIT, 1_000_000, "The most pages to read. Each costs credits."),
    **_SCOPE,
    "robotsUserAgent": option(TEXT),
    # Firecrawl's default is no delay, but it refuses 0. So the least value stands for the default.
    "delay": option(NUMBER, "Seconds between pages.", min=0.001, max=60, default=0.001),
    "prompt": replace(PROMPT, about="What to crawl, in words."),
    "scrapeOptions": job_options.SCRAPE_OPTIONS,
    **job_options.PAGED_JOB,
}
_V1_FIELDS = _FIELDS | {
    "sitemap": replace(SCOPE["sitemap"], spelt_in=("ignoreSitemap",)),
    "crawlEntireDomain": replace(SCOPE["crawlEntireDomain"], spelt_in=("allowBackwardLinks",)),
    "maxDepth": amount(200, "Segments in a page's path.", most=200, only_shapes=True),
    "scrapeOptions": job_options.V1_SCRAPE_OPTIONS,
}
_TOOL_FIELDS = _FIELDS | {
    "scrapeOptions": job_options.TOOL_SCRAPE_OPTIONS,
    "webhookHeaders": option(TEXT_MAP, "HTTP headers for the webhook.", needs="webhook"),
}


class Crawl(JobStart, Fetching):
    name = "crawl"
    about = (
        "Read many pages of one site, by following its links. It is slow and can cost many"
        " credits, so give a limit."
    )
    apis = {"v2": Api("/v2/crawl", _FIELDS)}
    effect = STARTS_JOB
    shape = PagesStatus()
    job = JobKind(
        shape, "firecrawl_check_crawl_status", can_cancel=True, is_listed=True, bound="limit"
    )
    options_key = "scrapeOptions"

    def pages(self, sent: Values, api: str) -> Pages:
        """Only the start is known. Its links and redirects can lead anywhere."""
        limit = int(sent["limit"])
        return Pages(on_x=limit) if Pages.at([sent["url"]]).on_x else Pages(unknown=limit)

    def billed_options(self, sent: Values) -> Values:
        return self.options_in(sent) | {"zeroDataRetention": sent.get("zeroDataRetention")}

    def spell(self, sent: Values, dialect: Dialect) -> None:
        if "prompt" in sent:  # Firecrawl's model would fill in the missing fields, unchecked.
            unbounded = {"includePaths": [], "excludePaths": [], "maxDiscoveryDepth": sent["limit"]}
            for name, field in _SCOPE.items():
                sent.setdefault(name, unbounded.get(name, field.default))

    def tools(self) -> Mapping[str, Signature]:
        return {
            "firecrawl_crawl": replace(self.signature, fields=_TOOL_FIELDS, translate=_from_tool)
        }

    @cached_property
    def signature(self) -> Signature:
        repair, supplied = job_options.spell_out_webhook, {"limit": _USUAL_LIMIT}
        return Signature(self, _FIELDS, "POST", self.about, repair, supplied=supplied)

    @cached_property
    def v1_signature(self) -> Signature:
        return replace(
            self.signature, fields=_V1_FIELDS, repair=_from_v1, translate=_without_depth, reply="v1"
        )


def _from_v1(arguments: Values, ruled: Collection[str]) -> Values:
    given = dict(job_options.scrape_options_from_v1(spellings.sitemap_from_v1(arguments)))
    if "allowBackwardLinks" in given:
        older = given.pop("allowBackwardLinks")
        if given.get("crawlEntireDomain") is None:
            given["crawlEntireDomain"] = older
    return given


def _without_depth(values: Values) -> Values:
    """v2 has no `maxDepth`, so a pattern leaves out the paths that have more segments."""
    if (depth := values.pop("maxDepth", None)) is not None:
        host = "[a-z]+://[^/]+" if values.get("regexOnFullURL") else ""
        too_deep = f"^{host}(?:/+[^/?#]+){{{depth + 1}}}"
        values["excludePaths"] = [*values.get("excludePaths", ()), too_deep]
    return values


def _from_tool(values: Values) -> Values:
    if (headers := values.pop("webhookHeaders", None)) and "webhook" in values:
        values["webhook"] = {"headers": headers} | values["webhook"]
    if "scrapeOptions" in values:
        values["scrapeOptions"] = spellings.page_options_from_tool(values["scrapeOptions"])
    return values
