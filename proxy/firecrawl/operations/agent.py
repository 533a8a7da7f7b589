"""`agent`: a job in which a model researches a question on the web."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from proxy.firecrawl import job_options
from proxy.firecrawl.fields import (
    ATTRIBUTION,
    Values,
    essential,
    flag,
    hit_count,
    option,
    restriction,
    words,
)
from proxy.firecrawl.job_start import JobStart
from proxy.firecrawl.kinds import CODE, JSON_SCHEMA, PHRASE, URL
from proxy.firecrawl.operation import STARTS_ROAMING_JOB, Api, JobKind, Signature
from proxy.firecrawl.page_options import REQUEST_OPTIONS
from proxy.firecrawl.shapes.status import AnswerStatus

_USUAL_CREDITS = 500  # Firecrawl's own is 2,500

_FIELDS = {
    "prompt": essential(PHRASE, "What to find out.", max_length=10_000, is_audited=True),
    "urls": restriction(URL, "Pages to start from.", many=True),
    "schema": option(JSON_SCHEMA, "The form of the answer."),
    "maxCredits": hit_count(_USUAL_CREDITS, 1_000_000, "The most credits to spend."),
    "strictConstrainToURLs": flag(False, "Keep to the pages in urls."),
    "effort": option(CODE, choices=words("low medium high")),
    "mode": option(CODE, choices=words("extract chat"), default="extract"),
    "model": option(CODE),
    "safe": flag(),
    "zeroDataRetention": flag(False, "Have Firecrawl keep nothing of this job."),
    "webhook": job_options.webhook(*words("started action completed failed cancelled")),
    **{name: REQUEST_OPTIONS[name] for name in words("location threatProtection auditMetadata")},
    **ATTRIBUTION,
}


class Agent(JobStart):
    name = "agent"
    verb = "send an agent to"
    about = (
        "Have Firecrawl's agent search and read the web to answer a question. It takes minutes and"
        " can cost many credits, so try a search first."
    )
    apis = {"v2": Api("/v2/agent", _FIELDS)}
    effect = STARTS_ROAMING_JOB
    shape = AnswerStatus()
    job = JobKind(shape, "firecrawl_agent_status", can_cancel=True, bound="maxCredits")

    def list_price(self, sent: Values, api: str) -> int:
        return int(sent["maxCredits"])

    def ceiling(self, sent: Values, api: str) -> int | None:
        return self.list_price(sent, api)

    def tools(self) -> Mapping[str, Signature]:
        return {"firecrawl_agent": self.signature}

    @cached_property
    def signature(self) -> Signature:
        repair, supplied = job_options.spell_out_webhook, {"maxCredits": _USUAL_CREDITS}
        return Signature(self, _FIELDS, "POST", self.about, repair, supplied=supplied)

    @cached_property
    def v1_signature(self) -> Signature:
        return replace(self.signature, reply="v1")
