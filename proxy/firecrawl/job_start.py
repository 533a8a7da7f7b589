"""What the operations that start jobs have in common."""

from proxy.errors import Refusal
from proxy.firecrawl import page_prices
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Operation
from proxy.firecrawl.shapes.reply import Reply


class JobStart(Operation):
    methods = ("POST",)
    forgives_defaults = True

    def cost(self, sent: Values, reply: Reply) -> int:
        return 0  # The job is settled when it ends.

    def may_keep(self, values: Values) -> bool:
        return False

    def cost_of_failure(self, sent: Values, failure: Refusal) -> int:
        """No page is fetched, but if one starting URL is blocked, all of them were scanned."""
        if failure.code != page_prices.BLOCKED:
            return 0
        scans = len(sent.get("urls", ())) or 1
        return scans * page_prices.blocked_scan_price(sent.get("scrapeOptions", {}) | sent)

    def unreported_cost(self, sent: Values, started: Reply) -> int:
        """What a start was billed that the job's `creditsUsed` will leave out."""
        return 0
