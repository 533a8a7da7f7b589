"""The budgets of a policy, and how much of each is spent."""

import asyncio
from functools import lru_cache
from typing import Any

from proxy.limits import standings
from proxy.limits.claim import claim_on
from proxy.limits.standings import Standing
from proxy.policy.analysis.reach import teams_at, teams_by_entry
from proxy.policy.limits import Budget, Limit
from proxy.policy.model import Policy
from proxy.runtime.state import State

NEARLY_USED = 80  # per cent

Bound = dict[Limit, set[str | None]]


@lru_cache(maxsize=1)
def _bound(policy: Policy) -> Bound:
    """The budgets in use, each with the teams whose calls can count against it."""
    teams = teams_by_entry(policy)
    bound: Bound = {}

    def bind(limits: tuple[Limit, ...], callers: set[str | None]) -> None:
        for limit in limits:
            if callers and isinstance(limit, Budget):
                bound.setdefault(limit, set()).update(callers)

    for route in policy.routes.values():
        for endpoint in route.endpoints:
            present = teams_at(route, teams, endpoint)
            admitted = present if endpoint.only_teams is None else present & endpoint.only_teams
            bind(endpoint.base.limits, admitted)
            for upstream in endpoint.upstreams:
                bind(upstream.limits, admitted)
            for team, rules in endpoint.teams.items():
                bind(rules.limits, admitted & {team})
            for team, more in endpoint.everywhere.items():
                bind(more.limits, admitted & {team})
    return bound


async def read_shared(state: State) -> list[Standing]:
    """The budgets that a team or everyone shares, spent or not."""
    ledger, claims = state.limiter.ledger, []
    if ledger is None:
        return []
    # The work grows with the policy, so it is done once for each, and off the event loop.
    for limit, teams in (await asyncio.to_thread(_bound, state.in_force.policy)).items():
        if limit.per == "all":
            claims.append(claim_on(limit, "", None, ""))
        elif limit.per == "team":
            claims += [claim_on(limit, "", team, "") for team in sorted(filter(None, teams))]
    return await standings.of_known(claims, ledger)


async def read_all(state: State) -> list[Standing]:
    """The shared budgets, and those of single callers and addresses. The fullest come first."""
    ledger, found = state.limiter.ledger, await read_shared(state)
    if ledger is None:
        return []
    for limit, teams in (await asyncio.to_thread(_bound, state.in_force.policy)).items():
        # Under `per: team`, a caller with no team has a counter to itself.
        if limit.per != "all" and (limit.per != "team" or None in teams):
            of_limit = await standings.of_all(limit, ledger.store)
            found += [each for each in of_limit if each.claim.team is None]
    return sorted(found, key=lambda each: (-each.percent, -each.spent, each.claim.counter))


def is_nearly_used(standing: Standing) -> bool:
    return standing.percent >= NEARLY_USED


def texts(standing: Standing) -> tuple[str, ...]:
    claim = standing.claim
    return claim.limit.name, "everyone" if claim.limit.per == "all" else claim.name


def row(standing: Standing) -> dict[str, Any]:
    claim = standing.claim
    return {
        "limit": claim.limit.name,
        "per": claim.limit.per,
        "holder": claim.name,
        "team": claim.team,
        "credits": claim.figure.amount,
        "top_up": claim.topped_up,
        "period": claim.figure.period,
        "spent": standing.spent,
        "percent": standing.percent,
    }
