"""`extract`: a job in which a model fills a schema from pages."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from proxy.errors import Refusal
from proxy.firecrawl import job_options
from proxy.firecrawl.fetching import Fetching, Pages
from proxy.firecrawl.fields import ATTRIBUTION, LARGEST, Values, amount, flag, option, restriction
from proxy.firecrawl.job_start import JobStart
from proxy.firecrawl.kinds import CODE, JSON_SCHEMA, OBJECT, URL
from proxy.firecrawl.operation import STARTS_ROAMING_JOB, Api, JobKind, Signature
from proxy.firecrawl.page_options import MIN_TIMEOUT, PROMPT, THREAT_PROTECTION
from proxy.firecrawl.shapes.status import AnswerStatus

_RESERVED = 100  # Firecrawl bills by the length of the answer, and offers no bound

_FIELDS = {
    "urls": restriction(
        URL,
        "The pages to read. End one in /* for its whole site.",
        many=True,
        max_items=10,
        suffices=True,
    ),
    "prompt": replace(PROMPT, about="What to extract.", is_audited=True, suffices=True),
    "systemPrompt": PROMPT,
    "schema": option(JSON_SCHEMA, "The form of the answer."),
    "limit": amount(LARGEST, "The most pages to read.", least=1, narrower="less"),
    "timeout": amount(None, least=MIN_TIMEOUT, only_shapes=True),
    "includeSubdomains": flag(True, "Also read a site's subdomains."),
    "allowExternalLinks": flag(False, "Also read other sites that the pages link to."),
    "enableWebSearch": flag(False, "Also search the web."),
    "ignoreSitemap": flag(False),
    "ignoreInvalidURLs": flag(True),
    "showSources": flag(False),
    "urlTrace": flag(False),
    "scrapeOptions": job_options.SCRAPE_OPTIONS,
    "agent": option(OBJECT, fields={"model": option(CODE)}, is_whole=True, acts=True),
    "webhook": job_options.PAGE_WEBHOOK,
    "threatProtection": THREAT_PROTECTION,
    **ATTRIBUTION,
}


class Extract(JobStart, Fetching):
    name = "extract"
    verb = "extract from"
    about = "Have a model read web pages, and give what you ask for as JSON."
    apis = {"v2": Api("/v2/extract", _FIELDS)}
    effect = STARTS_ROAMING_JOB
    shape = AnswerStatus()
    job = JobKind(shape, "firecrawl_extract_status", can_cancel=False)
    options_key = "scrapeOptions"
    bills_pages = False

    def pages(self, sent: Values, api: str) -> Pages:
        return Pages()

    def overhead(self, sent: Values, api: str) -> int:
        return _RESERVED

    def ceiling(self, sent: Values, api: str) -> int | None:
        return None

    def check(self, values: Values) -> None:
        super().check(values)
        if not any(field.suffices and name in values for name, field in _FIELDS.items()):
            message = "urls or prompt is required"
            raise Refusal("INVALID_VALUE", message, rule="fields.urls", path=("urls",))

    def tools(self) -> Mapping[str, Signature]:
        return {"firecrawl_extract": self.signature}

    @cached_property
    def signature(self) -> Signature:
        return Signature(self, _FIELDS, "POST", self.about, job_options.spell_out_webhook)

    @cached_property
    def v1_signature(self) -> Signature:
        fields = _FIELDS | {"scrapeOptions": job_options.V1_SCRAPE_OPTIONS}
        repair = job_options.scrape_options_from_v1
        return replace(self.signature, fields=fields, repair=repair, reply="v1")
