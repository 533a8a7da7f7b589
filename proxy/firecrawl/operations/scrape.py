"""`scrape`: one page."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from proxy.errors import Refusal
from proxy.firecrawl import spellings, timing
from proxy.firecrawl.fetching import Fetching, Pages
from proxy.firecrawl.fields import ATTRIBUTION, Changes, Values, essential, flag, option, words
from proxy.firecrawl.kinds import CODE, URL
from proxy.firecrawl.operation import FETCHES, Api, Signature, Terms
from proxy.firecrawl.page_options import PAGE_OPTIONS
from proxy.firecrawl.page_prices import BLOCKED
from proxy.firecrawl.shapes.page import Page
from proxy.firecrawl.shapes.reply import Reply

_FIELDS = {
    "url": essential(URL, "The page to read.", is_audited=True),
    **PAGE_OPTIONS,
    "zeroDataRetention": flag(False, "Have Firecrawl keep nothing of this call."),
    "domainTools": flag(),
    "toolDetail": option(CODE, choices=words("compact summary full"), default="compact"),
    **ATTRIBUTION,
}


class Scrape(Fetching):
    name = "scrape"
    about = "Read one web page or PDF whose URL you know. It returns markdown by default."
    methods = ("POST",)
    apis = {"v2": Api("/v2/scrape", _FIELDS)}
    effect = FETCHES
    shape = Page()
    options_key = None

    def pages(self, sent: Values, api: str) -> Pages:
        return Pages.at([sent["url"]])

    def cost(self, sent: Values, reply: Reply) -> int:
        reported = reply.page_credits()
        return self.list_price(sent, "v2") if reported is None else reported

    def cost_of_failure(self, sent: Values, failure: Refusal) -> int:
        """If Firecrawl names another URL as blocked, the page redirected and both were scanned."""
        is_redirected = failure.code == BLOCKED and f"({sent['url']})" not in failure.quote
        return super().cost_of_failure(sent, failure) * (2 if is_redirected else 1)

    def bound(self, sent: Values, api: str, terms: Terms, changes: Changes) -> Values:
        timing.give_timeout(sent, terms.seconds, changes)
        return super().bound(sent, api, terms, changes)

    def review(self, sent: Values, reply: Reply) -> Reply:
        [page] = reply.groups["page"]
        # A server that names no final address reports no redirect.
        page.url = page.url or sent["url"]
        return super().review(sent, reply)

    def tools(self) -> Mapping[str, Signature]:
        fields = _FIELDS | spellings.TOOL_PAGE_OPTIONS
        translate = spellings.page_options_from_tool
        return {"firecrawl_scrape": replace(self.signature, fields=fields, translate=translate)}

    @cached_property
    def v1_signature(self) -> Signature:
        fields = _FIELDS | spellings.V1_PAGE_OPTIONS
        return replace(self.signature, fields=fields, repair=_from_v1, reply="v1")


def _from_v1(arguments: Values, ruled: Collection[str]) -> Values:
    return spellings.page_options_from_v1(arguments)
