"""`concurrency_check`: how many of the caller's slots are in use."""

from proxy.firecrawl.account import AccountOperation, AccountState
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import at_every_api


class ConcurrencyCheck(AccountOperation):
    name = "concurrency_check"
    about = "See how many calls you have running, and how many you may run at once."
    apis = at_every_api("/v2/concurrency-check", {})

    def answer(self, state: AccountState, form: str) -> Values:
        return {"concurrency": state.load.running, "maxConcurrency": state.load.slots}
