"""`credit_usage`: what is left of the caller's tightest budget."""

from collections.abc import Mapping
from dataclasses import replace

from proxy.errors import Refusal
from proxy.firecrawl.account import AccountOperation, AccountState
from proxy.firecrawl.fields import Values, option, words
from proxy.firecrawl.kinds import CODE
from proxy.firecrawl.operation import Signature, at_every_api

_KEYS = {
    "v2": words("remainingCredits planCredits billingPeriodStart billingPeriodEnd"),
    "v1": words("remaining_credits plan_credits billing_period_start billing_period_end"),
}


class CreditUsage(AccountOperation):
    name = "credit_usage"
    about = "See how many credits you have left, and when they are renewed."
    apis = at_every_api("/v2/team/credit-usage", {})
    needs_budget = True

    def answer(self, state: AccountState, form: str) -> Values:
        if (balance := state.balance) is None:
            raise Refusal("NOT_FOUND", "No budget applies to this caller here", rule="limits")
        period = (f"{moment:%Y-%m-%dT%H:%M:%S}.000Z" for moment in balance.period)
        return {
            "data": dict(zip(_KEYS[form], (balance.left, balance.credits, *period), strict=True))
        }

    def tools(self) -> Mapping[str, Signature]:
        # Firecrawl's tool also has a view of past periods, which only the account has.
        fields = {"view": option(CODE, choices=("current",), default="current")}
        return {"firecrawl_credit_usage": replace(self.signature, fields=fields)}
