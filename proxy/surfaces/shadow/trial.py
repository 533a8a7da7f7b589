"""What a policy would make of a request. Nothing is sent, awaited or counted."""

from typing import Any, final

from proxy import jsontext
from proxy.auth.authenticator import Authenticator, unknown_credential
from proxy.auth.caller import Caller
from proxy.errors import Refusal
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.kinds import OBJECT
from proxy.gateway.call import Call
from proxy.policy.auth import OAuth
from proxy.policy.judge import judge
from proxy.policy.model import Endpoint, Policy, Route, Rules, needs_other_credential, only_for
from proxy.policy.rules.screens.screens import Screens, joined
from proxy.surfaces import rest
from proxy.surfaces.mcp import job_tools
from proxy.surfaces.router import Router
from proxy.wire.messages import Request


@final
class Trial:
    """One request under one policy, as far as it got."""

    __slots__ = ("caller", "changes", "endpoint", "refusal", "rules", "values")

    rules: Rules  # known if there is an `endpoint`

    def __init__(self) -> None:
        self.caller: Caller | None = None  # None with no `refusal`: only its issuer could tell
        self.endpoint: Endpoint | None = None
        self.values: Values | None = None  # None where there are no arguments to judge
        self.changes: Changes = {}
        self.refusal: Refusal | None = None


@final
class Judge:
    __slots__ = ("_authenticator", "_live", "_router", "_same_callers", "policy", "screens")

    def __init__(self, policy: Policy, authenticator: Authenticator, live: Policy) -> None:
        """`live` is the policy that serves, which may be `policy` itself."""
        self._live = live
        self._same_callers = _with_same_callers(policy, live)
        self.policy = policy
        self._authenticator = authenticator
        self._router = Router(policy)
        self.screens = _all_screens(policy)

    def trial_of(self, request: Request, call: Call | None) -> Trial:
        """`call` is what the live policy made of the request, if it let its caller in."""
        trial = Trial()
        try:
            self._run(trial, request, call)
        except Refusal as refusal:
            trial.refusal = refusal.with_traceback(None)
        return trial

    def _run(self, trial: Trial, request: Request, call: Call | None) -> None:
        if (routed := self._router.exactly(request) or self._router.find(request)) is None:
            raise Refusal("NOT_FOUND", "No route has this path", rule="routes")
        route = routed.route
        if call is not None and call.entry.route == route.path and route.path in self._same_callers:
            caller: Caller | None = call.caller
        else:
            address = request.peer.address if call is None else call.applicant.address
            found = self._authenticator.identify(route, request, routed.key, address)
            caller = found if type(found) is Caller else _unverified(found, route, call, self._live)
        if caller is None:
            return
        trial.caller = caller
        if route.only_teams is not None and caller.team not in route.only_teams:
            raise only_for(route.only_teams)
        endpoint, arguments = route.endpoint, None
        if endpoint is None:
            endpoint, arguments = _tool_call(route, request, call, caller)
        elif not routed.asks_about_job:  # Such a question has no arguments.
            rest.check_method(request, routed.methods)
            arguments = rest.arguments(request, routed.in_path)
        if endpoint is None:
            return
        if not endpoint.admits_entry(caller.entry):
            raise needs_other_credential()
        rules = trial.rules = endpoint.rules_for(caller.team)
        trial.endpoint = endpoint
        if arguments is not None:
            trial.values = judge(endpoint.signature, rules, arguments, trial.changes)


def _with_same_callers(policy: Policy, live: Policy) -> frozenset[str]:
    """The routes at which both policies make the same of any credential."""
    if policy.auth != live.auth or policy.public_url != live.public_url:
        return frozenset()

    def terms(route: Route) -> object:
        names = [entry.name for entry in route.auth]
        return names, route.anonymous, route.key_in_path, route.audience, route.scopes

    shared = policy.routes.keys() & live.routes.keys()
    return frozenset(x for x in shared if terms(policy.routes[x]) == terms(live.routes[x]))


def _all_screens(policy: Policy) -> Screens | None:
    endpoints = [each for route in policy.routes.values() for each in route.endpoints]
    found = [rules.screens for each in endpoints for rules in (each.base, *each.teams.values())]
    for each in endpoints[:1]:  # They all have the same top-level teams.
        found += (rules.screens for rules in each.everywhere.values())
    return joined(policy.everyone.rules.screens, *dict.fromkeys(found))


def _unverified(verifying: Any, route: Route, call: Call | None, live: Policy) -> Caller | None:
    """For a credential that is no key here. No issuer is asked, so the live verdict must do."""
    verifying.close()
    issuers = [entry.name for entry in route.auth if type(entry) is OAuth]
    may_be_token = call is None or type(live.auth.get(call.caller.entry)) is OAuth
    if may_be_token and call is not None and call.caller.entry in issuers:
        return call.caller
    if issuers and may_be_token:
        return None
    raise unknown_credential(route)


def _tool_call(
    route: Route, request: Request, call: Call | None, caller: Caller
) -> tuple[Endpoint | None, Values | None]:
    """The tool and its arguments. Both are None for any other message of MCP."""
    if request.method != b"POST":
        return None, None
    message = jsontext.decode(request.body) if call is None else call.message
    is_call = type(message) is dict and message.get("method") == "tools/call" and "id" in message
    if not is_call or type(params := message.get("params")) is not dict:
        return None, None
    name, given = params.get("name"), params.get("arguments")
    endpoint = route.tools.get(name) if type(name) is str else None
    if endpoint is None:
        companions = job_tools.companions(route, caller)
        if type(name) is not str or name not in companions:
            raise Refusal("NOT_FOUND", "Unknown tool", rule="tools")
        return companions[name][0], None  # A question about a job has no arguments to judge.
    return endpoint, {} if given is None else OBJECT.read(given)
