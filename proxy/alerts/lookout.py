"""Finding the budgets that have reached a percentage, and putting their alerts in the outbox."""

from collections import Counter
from collections.abc import Iterable

from proxy.alerts import message
from proxy.errors import Refusal
from proxy.limits import standings
from proxy.limits.claim import Claim, CounterId, claim_of
from proxy.limits.job import Job
from proxy.limits.jobs import Jobs
from proxy.limits.ledger import Ledger
from proxy.limits.store import Alert, StoreError
from proxy.limits.watch import BudgetWatch
from proxy.policy.limits import Budget
from proxy.policy.model import Policy


class Lookout:
    """Any replica may raise an alert, any number of times. The store keeps the first."""

    def __init__(self, ledger: Ledger, jobs: Jobs, watch: BudgetWatch) -> None:
        self._ledger, self._jobs, self._watch = ledger, jobs, watch
        self._raised: set[str] = set()  # The store has these ids, so they are not sent again.

    async def sweep(self, policy: Policy, at: tuple[int, ...]) -> None:
        """Check every holder, since no call notes a lowered figure or spend from before a kill."""
        self._raised.clear()
        for limit in policy.limits.values():
            if isinstance(limit, Budget):
                found = await standings.of_all(limit, self._ledger.store)
                self._watch.note_spend([each.claim for each in found if each.percent >= at[0]])

    async def look(self, policy: Policy, at: tuple[int, ...]) -> None:
        """Check the budgets that were drawn on, or refused something, since the last look."""
        watch = self._watch
        drawn_on, refusing = [*watch.drawn_on.values()], [*watch.refusing.values()]
        watch.drawn_on, watch.refusing = {}, {}
        try:
            for start in range(0, len(drawn_on), standings.AT_ONCE):
                await self._look_at_spend(drawn_on[start : start + standings.AT_ONCE], policy, at)
            for start in range(0, len(refusing) if 100 in at else 0, standings.AT_ONCE):
                await self._look_at_refusing(refusing[start : start + standings.AT_ONCE])
        except (StoreError, Refusal):
            watch.note_spend(drawn_on)
            watch.refusing |= {claim.counter: claim for claim in refusing}
            raise

    async def _look_at_spend(self, noted: list[Claim], policy: Policy, at: tuple[int, ...]) -> None:
        """Reservations are left out, since most are far above what their call or job will cost."""
        claims = [_afresh(claim, policy) for claim in noted]
        await self._ledger.read(claims)
        near = [(claim, claim.used) for claim in claims if self._due(claim, claim.used, at)]
        if not near:
            return
        claims = [claim for claim, _ in near]
        # A job may start or end while the budgets are read, so look before and after.
        before = await self._jobs.running()
        await self._ledger.read_in_flight(claims)
        after = await self._jobs.running()
        unspent, alerts = _unspent(before, claims) | _unspent(after, claims), []
        for claim, first in near:
            # Of two readings, at most one can be skewed by a reload that changes the figure.
            spent = min(first, claim.used) - claim.in_flight - unspent[claim.counter]
            due = self._due(claim, spent, at)
            alerts += [message.reached(claim, percent, spent) for percent in due]
            if due != self._due(claim, claim.used, at):  # Reservations may yet become spend.
                self._watch.note_spend([claim])
        await self._raise(alerts)

    async def _look_at_refusing(self, noted: list[Claim]) -> None:
        """The claims are not read again: an alert says how the budget stood when it refused."""
        claims = [claim for claim in noted if message.id_of(claim, 100) not in self._raised]
        if not claims:
            return
        unspent, alerts = _unspent(await self._jobs.running(), claims), []
        for claim in claims:
            spent = max(0, claim.used - claim.in_flight - unspent[claim.counter])
            alerts.append(message.refusing(claim, spent, is_early=not _has_run_out(claim, spent)))
        await self._raise(alerts)

    def _due(self, claim: Claim, spent: int, at: tuple[int, ...]) -> list[int]:
        reached = (each for each in at if spent > 0 and 100 * spent >= each * claim.figure.amount)
        return [each for each in reached if message.id_of(claim, each) not in self._raised]

    async def _raise(self, alerts: Iterable[Alert]) -> None:
        if new := [alert for alert in alerts if alert.id not in self._raised]:
            await self._ledger.store.add_alerts(new)
            self._raised.update(alert.id for alert in new)


def _has_run_out(claim: Claim, spent: int) -> bool:
    """A refusing budget seldom reaches its figure, since its last credits pay for no whole call."""
    return claim.figure.amount - spent <= max(1, claim.figure.amount // 10)


def _afresh(claim: Claim, policy: Policy) -> Claim:
    """The claim under the figure in force. A job whose budget is gone keeps its own figure."""
    limit = policy.limits.get(claim.limit.name)
    found = claim_of(limit, claim.holder) if isinstance(limit, Budget) else None
    return found or Claim(claim.limit, claim.holder, claim.own_figure)


def _unspent(jobs: list[Job], claims: list[Claim]) -> Counter[CounterId]:
    """What running jobs hold in the period of each budget, beyond what they have spent."""
    periods = {claim.counter: range(*claim.days) for claim in claims if claim.days}
    found = Counter[CounterId]()
    for job in jobs:
        for counter in {(each.limit, each.holder) for each in job.budgets} & periods.keys():
            held = sum(credits for day, credits in job.held.items() if day in periods[counter])
            found[counter] += min(held, max(0, job.reserved - job.spent))
    return found
