"""The two tasks behind alerts: one raises them, and one delivers them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from proxy.alerts.courier import Courier
from proxy.alerts.lookout import Lookout
from proxy.errors import Refusal
from proxy.limits.jobs import Jobs
from proxy.limits.ledger import Ledger
from proxy.limits.store import StoreError
from proxy.limits.watch import BudgetWatch
from proxy.policy.alerts import Alerting
from proxy.policy.model import Policy

log = logging.getLogger(__name__)

EVERY = 1.0
SWEEP_EVERY = 300.0
LAST_ROUND = 5.0  # seconds for which a stopping process waits for the last round


class Alerts:
    """The tasks outlive a reload, and do not start until a policy has `alerts`."""

    _policy: Policy

    def __init__(self, ledger: Ledger, jobs: Jobs, watch: BudgetWatch) -> None:
        self.courier = Courier(ledger.store)
        self._lookout, self._watch = Lookout(ledger, jobs, watch), watch
        self._tasks: list[asyncio.Task[None]] = []
        self._stopping = asyncio.Event()
        self._sweep_at = 0.0

    def apply(self, policy: Policy) -> None:
        self._policy, self._sweep_at = policy, 0.0
        self._watch.is_on = policy.alerts is not None
        if policy.alerts and not self._tasks:
            steps = self._raise, self._deliver
            self._tasks = [asyncio.create_task(self._repeat(step)) for step in steps]

    async def close(self) -> None:
        """Run one last round, so that recent alerts are stored and a delivery can finish."""
        self._stopping.set()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=LAST_ROUND)
            for task in late:
                task.cancel()
        await self.courier.close()

    async def _repeat(self, step: Callable[[Alerting], Awaitable[None]]) -> None:
        while True:
            is_last = self._stopping.is_set()
            try:
                if self._policy.alerts is not None:
                    await step(self._policy.alerts)
            except (StoreError, Refusal):
                pass  # The ledger logs an outage, and the next round does this one's work.
            except Exception:
                log.exception("a round of alerts failed")
            if is_last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), EVERY)

    async def _raise(self, alerting: Alerting) -> None:
        policy = self._policy
        await self._lookout.look(policy, alerting.at)
        if monotonic() >= self._sweep_at and not self._stopping.is_set():
            await self._lookout.sweep(policy, alerting.at)
            if policy is self._policy:  # Otherwise a reload has asked for another sweep.
                self._sweep_at = monotonic() + SWEEP_EVERY

    async def _deliver(self, alerting: Alerting) -> None:
        while not self._stopping.is_set() and await self.courier.deliver_one(alerting.url):
            pass
