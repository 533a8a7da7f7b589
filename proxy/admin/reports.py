"""The JSON documents of the admin listener."""

from time import time
from typing import Any

from msgspec import UNSET, structs

from proxy import __version__
from proxy.admin.budgets import read as read_budgets
from proxy.admin.state import State
from proxy.limits import periods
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
        "teams": in_force.teams,
        "warnings": [str(warning) for warning in in_force.summary.warnings],
    }


def traffic(state: State) -> dict[str, Any]:
    """Running totals. The console draws the differences between two readings."""
    metrics, front = state.audit.metrics, state.in_force.front
    return {
        "time": time(),
        "policy": front.policy.hash,
        "since": state.in_force.since,
        "last_reload": state.last_reload,
        "calls": metrics.calls.total(),
        "refused": sum(count for outcome, count in metrics.calls.items() if outcome[4]),
        "in_flight": state.capacity.calls,
        "credits_spent": sum(metrics.spent.values()),
        "credits_saved": sum(metrics.saved.values()),
        "bounds_us": BOUNDS[:-1],
        "own": metrics.own_time.counts,
        "upstream": metrics.upstream_time.counts,
        "upstreams": front.gateway.upstreams.health(),
        "audit_lost": state.audit.output.lost,
        # Queries are for the audit lines alone, and may be large.
        "refusals": [
            structs.replace(entry, query=UNSET, outbound=UNSET)
            for entry in reversed(state.audit.refusals)
        ],
    }


async def usage(state: State) -> dict[str, Any]:
    ledger = state.limiter.ledger
    if ledger is None:
        return {"budgets": [], "usage": []}
    spends = await ledger.store.usage(int(time() // periods.DAY) - USAGE_DAYS)
    return {"budgets": await budgets(state), "usage": [spend._asdict() for spend in spends]}


async def budgets(state: State) -> list[dict[str, Any]]:
    ledger = state.limiter.ledger
    return await read_budgets(state.in_force.budgets, ledger) if ledger else []
