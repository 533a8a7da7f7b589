"""What a policy does with one request, and why. Nothing is sent."""

from dataclasses import replace
from urllib.parse import unquote

from msgspec import Struct

from proxy.errors import Failure, Refusal, listing, suggestion
from proxy.firecrawl import outbound
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.kinds import OBJECT
from proxy.jsontext import encode_sorted
from proxy.policy.judge import judge
from proxy.policy.model import Endpoint, Policy, Route, Rules, clean_path
from proxy.policy.paths import Paths
from proxy.policy.problems import Place
from proxy.policy.rules.fields import FieldRules
from proxy.policy.rules.screens.screens import Screened, Screens
from proxy.policy.sending import request_for


class Reason(Struct):
    field: str
    outcome: str
    rule: str
    place: str | None


class Explanation(Struct):
    allowed: bool
    fields: list[Reason]
    status: int = 200
    code: str | None = None
    error: str | None = None
    upstream: str | None = None
    method: str | None = None
    url: str | None = None
    body: str | None = None
    sent: Values | None = None
    credits: int | None = None  # the ceiling or, where there is none, the list price
    list_price: int | None = None
    has_ceiling: bool = False
    starts_job: bool = False
    screens: list[str] = []  # those that it passed


def find_route(policy: Policy, path: str) -> tuple[Route, Values] | None:
    if route := policy.routes.get(clean_path(path)):
        return route, {}
    return Paths(policy.routes).find([*map(unquote, path.split("/"))])


def find_endpoint(policy: Policy, path: str, tool: str | None) -> tuple[Endpoint, Values]:
    """The endpoint, and the arguments that its path gives."""
    if (found := find_route(policy, path)) is None:
        hint = suggestion(path, policy.routes)
        raise Failure(f"there is no route {path}{hint}; use {listing(policy.routes)}")
    route, given = found
    if "part" in given:
        raise Failure(f"{path} only asks about a job, and takes no fields; use {route.path}")
    if route.endpoint and tool:
        raise Failure(f"{route.path} is a REST route; name no tool")
    endpoint = route.endpoint or route.tools.get(tool or "")
    if endpoint is None:
        problem = f"has no tool {tool}{suggestion(tool, route.tools)}" if tool else "needs a tool"
        raise Failure(f"{route.path} {problem}; use {listing(route.tools)}")
    return endpoint, given


def explain(
    endpoint: Endpoint, team: str | None, arguments: Values, *, with_limits: bool = True
) -> Explanation:
    """Without `with_limits`, what a budget or a deadline adds to the request is left out."""
    signature, operation = endpoint.signature, endpoint.operation
    reasons: list[Reason] = []
    try:
        rules = endpoint.rules_for(team)
        reasons = _all_reasons(rules, arguments, endpoint)
        values = judge(signature, rules, arguments, judged := Changes())
    except Refusal as refusal:
        _blame(reasons, refusal)
        return Explanation(False, reasons, refusal.status, refusal.code, str(refusal))
    if operation.effect.is_local:
        return Explanation(True, reasons, sent={}, credits=0, list_price=0, has_ceiling=True)
    if not with_limits and rules.pdf_pages is None:
        rules = replace(rules, pdf_pages="any")
    upstream, bounded = endpoint.upstreams[0], Changes()
    sent = request_for(endpoint, rules, values, upstream, bounded)
    if not with_limits and "timeout" not in values:
        sent.pop("timeout", None)
    target, body = outbound.encode(signature, sent, upstream.api)
    for reason in reasons:
        name = reason.field.partition(".")[0]
        reason.outcome = (judged | bounded).get(reason.field, reason.outcome)
        if name in values and name not in sent:
            reason.outcome = f"not sent to {upstream.name}"
    bound = operation.job and operation.job.bound
    if bound and all(reason.field != bound for reason in reasons):
        reasons.append(Reason(bound, "added", "by the proxy, since a job needs a bound", None))
    explained = values if signature.translate else {reason.field for reason in reasons}
    added = [name for name in sent if name not in explained or name not in values]
    for name, inner in sent.items():
        if type(inner) is dict and name in values:
            added += [f"{name}.{key}" for key in inner if key not in values[name]]
    done = dict.fromkeys(added, "added")
    # A tool's arguments may have other names than the fields that are sent.
    named = {reason.field for reason in reasons}
    done |= {name: how for name, how in bounded.items() if name not in named}
    reasons += [Reason(name, how, "by the proxy", None) for name, how in done.items()]
    listed = operation.list_price(sent, upstream.api)
    is_known = all(name in operation.fields for name in sent)
    ceiling = operation.ceiling(sent, upstream.api) if is_known else None
    return Explanation(
        True,
        reasons,
        upstream=upstream.name,
        method=signature.method,
        url=upstream.url + target,
        body=body.decode() or None,
        sent=sent,
        credits=listed if ceiling is None else ceiling,
        list_price=listed,
        has_ceiling=ceiling is not None,
        starts_job=operation.job is not None,
        screens=[screen.name for screen in rules.screens.each] if rules.screens else [],
    )


def _blame(reasons: list[Reason], refusal: Refusal) -> None:
    """Show the refusal at its field. A rule on more than one field may have made it."""
    field = ".".join(refusal.path)
    if isinstance(refusal, Screened):
        screen = refusal.screen
        reasons[:] = [reason for reason in reasons if reason.field != field]
        reasons.append(Reason(field, "refused", f"the screen {screen}", str(screen.place)))
    for reason in reasons:
        if reason.field == field and reason.outcome != "missing":
            reason.outcome = "refused"


def _all_reasons(rules: Rules, given: Values, endpoint: Endpoint) -> list[Reason]:
    fields, repair = rules.fields, endpoint.signature.repair
    repaired = repair(given, fields.by_name) if repair else given
    respelt = []
    for name in (name for name in given if name not in repaired):
        heirs = sorted(key for key, field in fields.known.items() if name in field.spelt_in)
        respelt.append(Reason(name, "repaired", f"read as {' and '.join(heirs)}", None))
    return respelt + _reasons(fields, repaired, endpoint.place, rules.screens)


def _reasons(
    fields: FieldRules, given: Values, outer: Place, screens: Screens | None
) -> list[Reason]:
    """Each field is put to the real rules alone, so that one refusal does not hide the next."""
    reasons = []
    for name in given | dict(fields.always_sent):
        rule = fields.get(name)
        # The keys of an object that is allowed whole have no line of their own.
        place = rule.place if rule and rule.place.line else outer
        words = rule.describe() if rule else "not listed"
        shown = screens.shown(name) if screens and not rule else name
        reasons.append(
            Reason(fields.prefix + shown, _outcome(fields, name, given), words, str(place))
        )
        inner = OBJECT.read(given.get(name))
        if rule and rule.action == "allow" and rule.keys and inner:
            reasons += _reasons(rule.keys, inner, place, screens)
    return reasons


def _outcome(fields: FieldRules, name: str, given: Values) -> str:
    changes: Changes = {}
    value = given.get(name)
    try:
        kept = fields.in_isolation().check({name: value}, changes)
    except Refusal:
        return "refused"
    if change := changes.get(fields.prefix + name):
        return change
    if kept:
        return "forwarded" if encode_sorted(kept[name]) == encode_sorted(value) else "repaired"
    if rule := dict(fields.always_sent).get(name):
        return "missing" if rule.fallback is None else "set" if rule.action == "set" else "default"
    return "ignored"
