"""The JSON documents of the admin listener. Each takes the request's query parameters."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from proxy import __version__
from proxy.admin import budgets, routes, shadow, spending, traffic
from proxy.admin.finding import page
from proxy.admin.paced import Paced
from proxy.errors import Refusal, listing
from proxy.limits import periods
from proxy.limits.job import Job
from proxy.limits.standings import Standing
from proxy.runtime.state import State
from proxy.telemetry.refusals import RefusalGroup

Query = Mapping[str, str]

_JOB_TEXTS = ("upstream_id", "caller", "team", "user", "operation", "route", "tool", "status")
_JOB_FIGURES = ("opened_at", "completed", "total", "spent", "reserved")
_REFUSAL_TEXTS = attrgetter("caller", "team", "route", "tool", "status", "code", "rule", "error")

_describe_routes = lru_cache(maxsize=1)(routes.describe)


class Reports:
    def __init__(self, state: State) -> None:
        self._state = state
        self._usage = Paced[bytes](rest=0)  # it may feed a bill, so it is always read afresh
        self._rankings = {period: Paced[spending.Ranking]() for period in spending.PERIODS}
        self._budgets = Paced[list[Standing]]()
        self._jobs = Paced[list[Job]]()
        self.by_path: dict[str, Callable[[Query], Awaitable[object]]] = {
            "/policy": self.policy,
            "/usage": self.usage,
            "/traffic": self.traffic,
            "/history": self.history,
            "/refusals": self.refusals,
            "/shadow": self.shadow,
            "/spenders": self.spenders,
            "/budgets": self.budgets,
            "/jobs": self.jobs,
            "/routes": self.routes,
        }

    async def policy(self, _: Query) -> dict[str, Any]:
        state, in_force = self._state, self._state.in_force
        return {
            "hash": in_force.policy.hash,
            "version": __version__,
            "since": in_force.since,
            "last_reload": state.last_reload,
            "unapplied_files": state.unapplied,
            "shadow": shadow.status(state),
            "routes": in_force.summary.rows,
            "teams": in_force.teams,
            "warnings": [str(warning) for warning in in_force.summary.warnings],
        }

    async def routes(self, query: Query) -> dict[str, Any]:
        in_force, policy = self._state.in_force, await self.policy(query)
        return policy | await asyncio.to_thread(_describe_routes, in_force, self._state.url)

    async def usage(self, _: Query) -> bytes:
        return await self._usage.get(None, lambda: spending.usage(self._state))

    async def traffic(self, _: Query) -> object:
        return traffic.now(self._state)

    async def history(self, query: Query) -> object:
        span = _choice(query, "span", map(str, traffic.STEPS))
        return traffic.history(self._state.audit.metrics, int(span))

    async def refusals(self, query: Query) -> object:
        def texts(group: RefusalGroup) -> Iterable[object]:
            return *_REFUSAL_TEXTS(group), group.user, *group.request_ids

        def row(group: RefusalGroup) -> object:
            return msgspec.structs.asdict(group) | {"request_ids": [*group.request_ids]}

        return page(self._state.audit.refusals.groups(), query.get("find", ""), texts, row)

    async def shadow(self, query: Query) -> object:
        return shadow.findings(self._state, query.get("find", ""))

    async def spenders(self, query: Query) -> object:
        period = _choice(query, "period", spending.PERIODS)
        by, ledger = _choice(query, "by", ("caller", "team")), self._state.limiter.ledger
        if ledger is None:
            return None
        ranking = await self._rankings[period].get(
            periods.today(), lambda: spending.rank(ledger.store, period)
        )
        return ranking.page(by, query.get("find", ""))

    async def budgets(self, query: Query) -> object:
        state = self._state
        subject = state.in_force.since, periods.today()
        standings = await self._budgets.get(subject, lambda: budgets.read_all(state))
        found = page(standings, query.get("find", ""), budgets.texts, budgets.row)
        return found | {"nearly_used": sum(map(budgets.is_nearly_used, standings))}

    async def jobs(self, query: Query) -> object:
        def row(job: Job) -> object:
            shown = {name: getattr(job, name) for name in (*_JOB_TEXTS, *_JOB_FIGURES)}
            return shown | {"is_stopping": bool(job.stopped or job.cancel_request)}

        jobs = self._state.limiter.jobs
        running = await self._jobs.get(None, jobs.running) if jobs else []
        found = page(running, query.get("find", ""), attrgetter(*_JOB_TEXTS), row)
        return found | {"running": len(running), "reserved": sum(job.reserved for job in running)}


def _choice(query: Query, name: str, choices: Iterable[str]) -> str:
    """The first of the choices is the default."""
    allowed = [*choices]
    if (given := query.get(name, allowed[0])) not in allowed:
        raise Refusal("BAD_REQUEST", f"{name} must be one of {listing(allowed)}", rule="http")
    return given
