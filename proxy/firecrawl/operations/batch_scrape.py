"""`batch_scrape`: a job that reads a list of pages."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from proxy.errors import Refusal
from proxy.firecrawl import job_options, spellings
from proxy.firecrawl.fetching import Fetching, Pages
from proxy.firecrawl.fields import Values, essential, flag
from proxy.firecrawl.job_start import JobStart
from proxy.firecrawl.kinds import URL
from proxy.firecrawl.operation import STARTS_JOB, Api, JobKind, Signature
from proxy.firecrawl.page_options import PAGE_OPTIONS
from proxy.firecrawl.page_prices import scan_price
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.status import PagesStatus

_FIELDS = {
    "urls": essential(URL, "The pages to read.", many=True, narrower="less", is_audited=True),
    **PAGE_OPTIONS,
    "ignoreInvalidURLs": flag(True),
    **job_options.PAGED_JOB,
}


class BatchScrape(JobStart, Fetching):
    name = "batch_scrape"
    about = "Read several web pages or PDFs whose URLs you know. Each costs credits."
    apis = {"v2": Api("/v2/batch/scrape", _FIELDS)}
    effect = STARTS_JOB
    shape = PagesStatus()
    job = JobKind(shape, "firecrawl_check_batch_status", can_cancel=True)
    options_key = None

    def pages(self, sent: Values, api: str) -> Pages:
        urls = sent["urls"]
        # `check` prices very long lists of empty texts, many times over, so those are not read.
        return Pages(unknown=len(urls)) if urls[:1] == [""] else Pages.at(urls)

    def cost_of_failure(self, sent: Values, failure: Refusal) -> int:
        if failure.quote.startswith("No valid URLs"):  # Each was left out, perhaps after its scan.
            return scan_price(sent) * len(sent["urls"])
        return super().cost_of_failure(sent, failure)

    def unreported_cost(self, sent: Values, started: Reply) -> int:
        """Blocked URLs are left out of the job, and their scans are billed apart from it."""
        price = scan_price(sent)
        left_out = price and started.envelope(opens_hits=True).get("invalidURLs")
        return price * min(len(left_out), len(sent["urls"])) if type(left_out) is list else 0

    def tools(self) -> Mapping[str, Signature]:
        fields, translate = _FIELDS | spellings.TOOL_PAGE_OPTIONS, spellings.page_options_from_tool
        return {
            "firecrawl_batch_scrape": replace(self.signature, fields=fields, translate=translate)
        }

    @cached_property
    def signature(self) -> Signature:
        return Signature(self, _FIELDS, "POST", self.about, job_options.spell_out_webhook)

    @cached_property
    def v1_signature(self) -> Signature:
        fields = _FIELDS | spellings.V1_PAGE_OPTIONS
        return replace(self.signature, fields=fields, repair=_from_v1, reply="v1")


def _from_v1(arguments: Values, ruled: Collection[str]) -> Values:
    return spellings.page_options_from_v1(job_options.spell_out_webhook(arguments))
