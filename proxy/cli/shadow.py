"""What `check` and `explain` say of a policy's shadow. Its faults fail neither of them."""

from pathlib import Path

from proxy.errors import Failure
from proxy.firecrawl.fields import Values
from proxy.policy.analysis.explain import Explanation, explain, find_endpoint
from proxy.policy.load import load_shadow
from proxy.policy.model import Policy


def shadow_of(policy: Policy, own_path: Path) -> tuple[Policy | None, str | None]:
    """The shadow, and a sentence about it.

    A shadow starts as a copy of the live policy, so it often names itself. That counts as none.
    """
    path = policy.shadow
    if path is None or path.resolve() == own_path.resolve():
        return None, None
    try:
        shadow = load_shadow(path)
    except Failure:
        return None, f"{path} does not load; run firescreen check on it"
    if shadow is None:
        return None, f"{path} is missing, so there is none"
    return shadow, f"{path} judges each call too, as policy {shadow.hash}"


def second_opinion(
    shadow: Policy, route: str, tool: str | None, team: str | None, given: Values, live: Explanation
) -> str:
    try:
        endpoint, in_path = find_endpoint(shadow, route, tool)
    except Failure as failure:
        return f"would refuse it: 404 NOT_FOUND: {failure}"
    found = explain(endpoint, team, given | in_path)
    if (found.code, found.error, found.sent) == (live.code, live.error, live.sent):
        return "would do the same"
    if not found.allowed:
        return f"would refuse it: {found.status} {found.code}: {found.error}"
    return f"would send {found.body or found.url}" if found.url else "would allow it"
