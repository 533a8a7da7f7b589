"""The fields that the starts of jobs have in common."""

from collections.abc import Collection
from dataclasses import replace

from proxy.firecrawl import spellings
from proxy.firecrawl.fields import (
    ATTRIBUTION,
    LARGEST,
    Field,
    Values,
    amount,
    essential,
    flag,
    option,
)
from proxy.firecrawl.kinds import CODE, LABEL, OBJECT, TEXT_MAP, URL
from proxy.firecrawl.page_options import PAGE_OPTIONS

SCRAPE_OPTIONS = option(
    OBJECT, "How to read each page.", fields=PAGE_OPTIONS, default={}, forgives_defaults=True
)
V1_SCRAPE_OPTIONS = replace(SCRAPE_OPTIONS, fields=spellings.V1_PAGE_OPTIONS)
TOOL_SCRAPE_OPTIONS = replace(SCRAPE_OPTIONS, fields=spellings.TOOL_PAGE_OPTIONS)


def webhook(*events: str) -> Field:
    fields = {
        "url": essential(URL),
        "headers": option(TEXT_MAP),
        "metadata": option(TEXT_MAP),
        "events": option(CODE, many=True, choices=events),
    }
    about = "Where Firecrawl itself sends the results."
    return option(OBJECT, about, fields=fields, is_whole=True, acts=True, roams=True)


PAGE_WEBHOOK = webhook("started", "page", "completed", "failed")

PAGED_JOB = {
    "webhook": PAGE_WEBHOOK,
    "maxConcurrency": amount(LARGEST, "Pages to fetch at once.", least=1, narrower="less"),
    "zeroDataRetention": flag(False, "Have Firecrawl keep nothing of this job."),
    **ATTRIBUTION,
}


def spell_out_webhook(given: Values, ruled: Collection[str] = ()) -> Values:
    """Before the rules: a webhook may be given as its URL alone."""
    address = given.get("webhook")
    is_bare = LABEL.read(address) and OBJECT.read(address) is None
    return given | {"webhook": {"url": address}} if is_bare else given


def scrape_options_from_v1(given: Values, ruled: Collection[str] = ()) -> Values:
    given = spell_out_webhook(given)
    options = OBJECT.read(given.get("scrapeOptions"))
    return given | {"scrapeOptions": spellings.page_options_from_v1(options)} if options else given
