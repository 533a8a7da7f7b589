"""`queue_status`: the caller's calls that are running, and those that wait for a slot."""

from proxy.firecrawl.account import AccountOperation, AccountState
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import at_every_api


class QueueStatus(AccountOperation):
    name = "queue_status"
    about = "See how many of your calls are running, and how many are waiting."
    apis = at_every_api("/v2/team/queue-status", {})

    def answer(self, state: AccountState, form: str) -> Values:
        load = state.load
        return {
            "jobsInQueue": load.running + load.waiting,
            "activeJobsInQueue": load.running,
            "waitingJobsInQueue": load.waiting,
            "maxConcurrency": load.slots,
            "mostRecentSuccess": None,
        }
