"""What the console adds to a policy's summary: who can call each row, and a call to try."""

import json
import shlex
from typing import Any
from urllib.parse import urlencode

from proxy.firecrawl.fields import Values
from proxy.policy.analysis.explain import explain
from proxy.policy.analysis.reach import teams_at, teams_by_entry
from proxy.policy.auth import ANONYMOUS
from proxy.policy.model import Endpoint, Policy, Route
from proxy.runtime.state import InForce

_EXAMPLES: tuple[Values, ...] = ({"query": "policy proxies"}, {"url": "https://example.com"})


def describe(in_force: InForce, url: str) -> dict[str, Any]:
    """Most rows have the same teams, so `row_teams` holds positions in `team_sets`."""
    policy, rows = in_force.policy, in_force.summary.rows
    teams = teams_by_entry(policy)
    with_own_row: dict[object, set[str | None]] = {}
    for row in rows:
        with_own_row.setdefault((row.route, row.tool), {None}).add(row.team)
    sets: dict[frozenset[str | None], int] = {}
    positions = []
    for row in rows:
        route, callers = policy.routes[row.route], frozenset({row.team})
        if row.team is None:
            endpoint = route.endpoint or route.tools[row.tool or ""]
            others = teams_at(route, teams, endpoint) - with_own_row[row.route, row.tool]
            callers = frozenset(filter(endpoint.admits, others))
        positions.append(sets.setdefault(callers, len(sets)))
    return {
        "team_sets": [*sets],
        "row_teams": positions,
        "example": _example(policy, teams, policy.public_url or url),
    }


def _example(policy: Policy, teams: dict[str, set[str | None]], url: str) -> Any:
    """The first call that the policy allows and that starts nothing, on a REST route if it can."""
    for route in sorted(policy.routes.values(), key=lambda each: each.endpoint is None):
        for endpoint in route.endpoints if "{" not in route.path else ():
            present = teams_at(route, teams, endpoint)
            callers = sorted(filter(endpoint.admits, present), key=lambda team: team or "")
            if not callers or not endpoint.operation.effect.changes_nothing:
                continue
            for arguments in _EXAMPLES:
                if explain(endpoint, callers[0], arguments).allowed:
                    is_open = route.anonymous and endpoint.admits_entry(ANONYMOUS)
                    needs_key = not is_open or callers[0] is not None
                    return {
                        "route": route.path,
                        "tool": endpoint.tool,
                        "team": callers[0],
                        "body": json.dumps(arguments),
                        "command": _command(route, endpoint, arguments, url, needs_key),
                    }
    return None


def _command(route: Route, endpoint: Endpoint, arguments: Values, url: str, needs_key: bool) -> str:
    words = ["curl"]
    if url.startswith("unix:"):
        words, url = [*words, "--unix-socket", url.removeprefix("unix:")], "http://localhost"
    if endpoint.tool:
        call = {"name": endpoint.tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        words += [url + route.path, "--json", json.dumps(message)]
    elif endpoint.signature.method == "GET":
        words.append(f"{url}{route.path}?{urlencode(arguments)}")
    else:
        words += [url + route.path, "-d", json.dumps(arguments)]
    return shlex.join(words) + ' -H "Authorization: Bearer $KEY"' * needs_key
