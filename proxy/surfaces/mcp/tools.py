"""Tools as a model sees them: what each does for this caller, and how a call turned out."""

from collections.abc import Iterator
from typing import Any, Final

from proxy import jsontext
from proxy.auth.caller import Caller
from proxy.errors import Refusal, listing, shorten
from proxy.firecrawl.catalogue import RETIRED_TOOL, SUCCESSOR
from proxy.firecrawl.complaints import SiteFailure
from proxy.firecrawl.shapes.layout import Layout
from proxy.gateway.call import Call
from proxy.gateway.jobs.start import InDoubt
from proxy.limits.claim import claim_on
from proxy.policy.analysis import reach
from proxy.policy.analysis.dearest import worst_case
from proxy.policy.analysis.schema import object_schema
from proxy.policy.model import Endpoint, Route, Rules
from proxy.policy.rules.sendable import can_act
from proxy.surfaces.mcp.jsonrpc import Result, members

_ADVICE: Final = {
    "FIELD_NOT_ALLOWED": "Call again without it.",
    "INVALID_VALUE": "Correct it and call again.",
    "URL_NOT_ALLOWED": "Do not ask for it again; use another source.",
    "TEXT_NOT_ALLOWED": "That text must not leave; call again without it.",
    "FORBIDDEN": "Do not call this tool again.",
    "NOT_FOUND": "Do not repeat this call.",
    "METHOD_NOT_ALLOWED": "Do not repeat this call.",
    "TOO_LARGE": "Call again, asking for less.",
    "RATE_LIMITED": "Wait before you call again.",
    "BUDGET_EXHAUSTED": "The same call will fail until then.",
    "UPSTREAM_TIMEOUT": "Try once more, asking for less.",
}
# For the statuses with which Firecrawl may blame the request.
_UPSTREAM_ADVICE: Final = {
    403: "The account may lack an option that you asked for; call again with fewer.",
    404: "Check any id that you sent. If you sent none, this server cannot offer the tool.",
    408: _ADVICE["UPSTREAM_TIMEOUT"],
    409: "Do not repeat this call.",
    429: _ADVICE["RATE_LIMITED"],
}


def visible(route: Route, caller: Caller) -> dict[str, Endpoint]:
    return {
        name: tool
        for name, tool in route.tools.items()
        if tool.admits(caller.team) and tool.admits_entry(caller.entry)
    }


def describe(tool: Endpoint, caller: Caller) -> dict[str, Any]:
    rules = tool.rules_for(caller.team)
    effect = tool.operation.effect
    is_read_only = effect.changes_nothing and not can_act(rules.fields)
    return {
        "name": tool.tool,
        "description": " ".join([tool.description, *_terms(tool, rules, caller)]),
        "inputSchema": object_schema(rules.fields),
        "annotations": {
            "readOnlyHint": is_read_only,
            "destructiveHint": False,
            "openWorldHint": not effect.is_local,
        },
    }


def _terms(tool: Endpoint, rules: Rules, caller: Caller) -> Iterator[str]:
    """The limits that a schema cannot show."""
    operation = tool.operation
    yield from operation.remarks(reach.fetches_pages(tool, rules))
    if job := operation.job:
        yield f"If the job takes long, you get its id, with which to call {job.status_tool}."
    for name, rule in sorted(rules.fields.items()):
        if rule.action == "set" and rule.field.is_announced:
            value = listing(rule.fallback, 10) if rule.field.many else rule.fallback
            yield f"{name} is fixed at {value}."
    for each in rules.results.each:
        yield from each.terms(operation)
    if rules.screens:
        yield from rules.screens.terms()
    if cap := reach.pdf_pages(tool, rules):
        yield f"Only the first {cap} pages of a PDF are read."
    if id(rules) not in tool.price_terms:  # The worst case takes milliseconds to find.
        tool.price_terms[id(rules)] = list(_price_terms(tool, rules))
    yield from tool.price_terms[id(rules)]
    if limits := dict.fromkeys(reach.binding(tool, rules.limits + tool.upstreams[0].limits)):
        claims = (claim_on(limit, caller.id, caller.team, "") for limit in limits)
        yield f"Your limits: {listing(c.limit.describe(c.figure) for c in claims)}."


def _price_terms(tool: Endpoint, rules: Rules) -> Iterator[str]:
    price = worst_case(tool, rules)
    # Firecrawl can overshoot a job's bound, so a job's cost is never stated as a maximum.
    is_open = price.ceiling is None or tool.operation.job is not None
    credits = price.list_price if is_open else price.credits
    figure = f"{credits} credit{'s' * (credits != 1)}"
    if is_open:
        yield f"A call is listed at {figure} or less, and can cost more."
    elif price.ceiling:
        yield f"A call costs up to {figure}."


def result(call: Call, layout: Layout) -> Result:
    """The layout's bytes are not copied, since they can be large, and shared with other calls."""
    pieces: Result = [b'"content":[{"type":"text","text":"', *layout.text]
    if not call.changes:
        return pieces + ([b'"}],"structuredContent":', layout.body] if layout.body else [b'"}]'])
    changes = [_change(call, name, how) for name, how in call.changes.items()]
    note = jsontext.encode(f"Note: by this server's policy, {listing(changes)}.")
    pieces.append(b'"},{"type":"text","text":%b}]' % note)
    if layout.body:  # Some hosts show a model nothing else, so the note is there too.
        rest = memoryview(layout.body)[layout.body.index(b"{") + 1 :]
        comma = b"" if layout.body == b"{}" else b","
        pieces += [b',"structuredContent":{"policyNote":%b%b' % (note, comma), rest]
    return pieces


def _change(call: Call, name: str, how: str) -> str:
    """Words for one change. They give the value sent, so a model does not misread the results."""
    if how == "set":  # the value is the operator's, and may be private
        return f"{name} was overridden"
    sent = _at(name, call.values | call.sent)
    if sent is None or (how == "dropped" and _at(name, call.values) is None):
        return f"{name} was {how}"
    shown = shorten(jsontext.encode(sent).decode())
    return f"{name} was clamped to {shown}" if how == "clamped" else f"{name} became {shown}"


def _at(name: str, value: Any) -> Any:
    for key in name.split("."):
        value = value.get(key) if type(value) is dict else None
    return value


def failure(refusal: Refusal) -> Result:
    """It has no structured content, since some clients would check that and hide the message."""
    return _error(f"{refusal.code}: {str(refusal).removesuffix('.')}. {_advice(refusal)}")


def _advice(refusal: Refusal) -> str:
    if isinstance(refusal, SiteFailure):
        wait = f" in {refusal.retry_after} s" if refusal.retry_after else " later"
        return f"The site is the cause; use another source, or try again{wait}."
    if isinstance(refusal, InDoubt):
        return "Starting it again may pay for it twice."
    if refusal.code in _ADVICE:
        return _ADVICE[refusal.code]
    if refusal.retry_after:
        return f"Your arguments are not the cause; try again in {refusal.retry_after} s."
    if refusal.status >= 500 or refusal.status in (401, 402):
        return "Your arguments are not the cause; try later."
    return _UPSTREAM_ADVICE.get(refusal.status, "Change the arguments.")


def deprecated() -> Result:
    payload = {
        "code": "DEPRECATED_TOOL",
        "message": f"{RETIRED_TOOL} has been removed. Call {SUCCESSOR} in its place.",
        "replacement": {
            "name": SUCCESSOR,
            "instructions": "Send the same query. It searches issues, pull requests and READMEs.",
            "example_arguments": {"query": "connection pool exhausted after a timeout"},
        },
        "docs_url": "https://docs.firecrawl.dev",
    }
    return _error(jsontext.encode(payload).decode())


def _error(text: str) -> Result:
    return members({"content": [{"type": "text", "text": text}], "isError": True})
