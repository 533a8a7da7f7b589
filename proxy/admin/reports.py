"""The JSON documents of the admin listener."""

from time import time
from typing import Any

from proxy import __version__
from proxy.admin.state import State
from proxy.limits import periods
from proxy.limits.ticket import Ticket, claim_on
from proxy.policy.reach import teams_of
from proxy.telemetry.metrics import BOUNDS

USAGE_DAYS = 62  # two billing months; `firescreen usage` gives all


def policy(state: State) -> dict[str, Any]:
    in_force = state.in_force
    return {
        "hash": in_force.front.policy.hash,
        "version": __version__,
        "since": in_force.since,
        "last_reload": state.last_reload,
        "routes": in_force.summary.rows,
        "teams": _teams(state),
        "warnings": [str(warning) for warning in in_force.summary.warnings],
    }


def traffic(state: State) -> dict[str, Any]:
    """Running totals. The console draws the differences between two readings."""
    metrics, front = state.audit.metrics, state.in_force.front
    return {
        "time": time(),
        "policy": front.policy.hash,
        "last_reload": state.last_reload,
        "calls": metrics.calls.total(),
        "refused": sum(count for outcome, count in metrics.calls.items() if outcome[4]),
        "in_flight": state.capacity.calls,
        "credits_spent": sum(metrics.spent.values()),
        "credits_saved": sum(metrics.saved.values()),
        "bounds_us": BOUNDS[:-1],
        "own": metrics.own_time.counts,
        "upstream": metrics.upstream_time.counts,
        "upstreams": {
            name: each.is_healthy for name, each in front.gateway.upstreams.clients.items()
        },
        "refusals": list(reversed(state.audit.refusals)),
    }


async def usage(state: State) -> dict[str, Any]:
    ledger = state.limiter.ledger
    if ledger is None:
        return {"budgets": [], "usage": []}
    spends = await ledger.store.usage(int(time() // periods.DAY) - USAGE_DAYS)
    return {"budgets": await budgets(state), "usage": [spend._asdict() for spend in spends]}


async def budgets(state: State) -> list[dict[str, Any]]:
    """Each budget that a team or everyone shares. A ticket for no credits reads them."""
    holders = {"team": [*_teams(state)], "all": [None]}
    pairs = [
        (team, claim_on(limit, "", team, ""))
        for limit in state.in_force.front.policy.limits.values()
        for team in holders.get(limit.per, ())  # type: ignore[attr-defined]
        if limit.kind == "credits"
    ]
    if pairs and state.limiter.ledger:
        await state.limiter.ledger.admit(Ticket([claim for _, claim in pairs], 0, "", None))
    return [
        {
            "limit": claim.limit.name,
            "team": team,
            "credits": claim.figure.amount,
            "period": claim.figure.period,
            "spent": claim.figure.amount - claim.left,
        }
        for team, claim in pairs
    ]


def _teams(state: State) -> list[str]:
    entries = state.in_force.front.policy.auth.values()
    return sorted({team for entry in entries for team in teams_of(entry) if team})
