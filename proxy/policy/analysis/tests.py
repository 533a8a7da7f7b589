"""Running the `tests` of a policy."""

import re

from proxy import jsontext
from proxy.errors import Failure
from proxy.firecrawl.fields import Values, option
from proxy.firecrawl.kinds import OBJECT
from proxy.policy.analysis.explain import Explanation, explain, find_endpoint, find_route
from proxy.policy.analysis.result_tests import hits_failure
from proxy.policy.compiler.fields import typed
from proxy.policy.compiler.names import Names
from proxy.policy.model import Endpoint, Policy, clean_path
from proxy.policy.source.language import TestSection


def check_shape(test: TestSection, names: Names) -> None:
    if test.is_mapping and (problem := _misshapen(test)):
        names.context.error(test.at(), problem)
    for key in ("send", "sends"):
        if not isinstance(getattr(test, key), dict | None):
            names.context.error(test.at(key), f"{key} is not a request; write a mapping of fields")
    if re.search(r"^https?://|^[A-Z]+ /|\?", test.route):
        names.context.error(test.at("route"), "route is not a path; write it like /v2/search")
    if test.team:
        names.check_team(test.team, test.at("team"))


def _misshapen(test: TestSection) -> str | None:
    of_call, of_reply = test.given("refused", "sends"), test.given("hits", "keeps")
    if len(of_reply) == 1:
        return "hits and keeps go together; give both"
    if test.hits == ():
        return "hits is empty, so the test would prove nothing; give some URLs"
    if not (of_call or of_reply):
        return "the test expects nothing; give either refused or sends, or hits with keeps"
    if len(of_call) > 1:
        return "a call has one outcome; give either refused or sends"
    if of_reply and test.has("refused"):
        return "a call that is refused has no hits; make this two tests"
    if of_call and not test.has("send"):
        return "send is missing; add the caller's request"
    return None


def run(test: TestSection, policy: Policy, names: Names) -> None:
    context = names.context
    try:
        endpoint, given = find_endpoint(policy, test.route, test.tool)
    except Failure as failure:
        if test.refused == "NOT_FOUND" and _is_not_found(test, policy):
            return
        if _is_off(test.route, names):
            context.warn(test.at(), f"the test {test.name!r} is skipped, since its route is off")
        else:
            context.error(test.at("tool" if test.tool else "route"), str(failure))
        return
    arguments = None
    if test.send is not None:
        arguments = typed(option(OBJECT, fields=endpoint.signature.fields), test.send) | given
    failed = _call_failure(test, endpoint, arguments) or hits_failure(test, endpoint, arguments)
    if failed:
        context.error(test.at(), f"the test {test.name!r} fails: {failed}")


def _call_failure(test: TestSection, endpoint: Endpoint, arguments: Values | None) -> str | None:
    if arguments is None or not test.given("refused", "sends"):
        return None
    found = explain(endpoint, test.team, arguments, with_limits=False)
    if test.refused:
        expected = f"is refused with {test.refused}"
    else:
        body = typed(option(OBJECT, fields=endpoint.operation.fields), test.sends)
        expected = _outcome(Explanation(True, [], sent=body))
    if _outcome(found) == expected:
        return None
    if not test.refused and endpoint.shown(body, test.team) is not body:
        expected = "sends text that a screen refuses"
    why = f" ({found.error})" if found.error else ""
    return f"the call {_outcome(found)}{why}; it expects that it {expected}"


def _is_not_found(test: TestSection, policy: Policy) -> bool:
    """Whether a caller would get NOT_FOUND. If not, the test is mistaken, and proves nothing."""
    found = find_route(policy, test.route)
    return found is None or bool(test.tool and found[0].tools)


def _is_off(path: str, names: Names) -> bool:
    for written, route in names.root.routes.items():
        if not route.enabled:
            pattern = "[^/]+".join(map(re.escape, clean_path(written).split("{id}")))
            if re.fullmatch(pattern, clean_path(path)):
                return True
    return False


def _outcome(found: Explanation) -> str:
    if not found.allowed:
        return f"is refused with {found.code}"
    return f"sends {jsontext.encode_sorted(found.sent).decode()}"
