"""Tools as a model sees them: what each does for this caller, and how a call turned out."""

from collections.abc import Iterator
from typing import Any

import msgspec

from proxy import jsontext
from proxy.auth.caller import Caller
from proxy.errors import Refusal, listing
from proxy.firecrawl import formats, layouts
from proxy.firecrawl.catalogue import SEARCH
from proxy.firecrawl.formats import Results
from proxy.firecrawl.reply import not_firecrawl
from proxy.firecrawl.tools import DEPRECATED, REPLACEMENT
from proxy.gateway.call import Call
from proxy.limits.ticket import claim_on
from proxy.policy import reach
from proxy.policy.model import Endpoint, Route, Rules
from proxy.policy.schema import object_schema
from proxy.policy.summary import describe_limit

_ANNOTATIONS = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": True}

_ADVICE = {
    "FIELD_NOT_ALLOWED": "Call again without it.",
    "INVALID_VALUE": "Correct it and call again.",
    "FORBIDDEN": "Do not call this tool again.",
    "RATE_LIMITED": "Wait before you call again.",
    "BUDGET_EXHAUSTED": "The same call will fail until then.",
    "UPSTREAM_TIMEOUT": "Try once more, asking for less.",
}


def visible(route: Route, caller: Caller) -> list[Endpoint]:
    return [tool for tool in route.tools.values() if tool.admits(caller.team)]


def describe(tool: Endpoint, caller: Caller) -> dict[str, Any]:
    rules = tool.rules_for(caller.team)
    return {
        "name": tool.tool,
        "description": " ".join([tool.description, *_terms(tool, rules, caller)]),
        "inputSchema": object_schema(rules.fields),
        "annotations": _ANNOTATIONS,
    }


def _terms(tool: Endpoint, rules: Rules, caller: Caller) -> Iterator[str]:
    """The limits that a schema cannot show."""
    if tool.signature.operation is SEARCH:
        if reach.fetches_pages(rules.fields):
            yield "It can fetch the pages too, which costs credits for each one."
        else:
            yield "It returns links with short descriptions, and fetches no page."
    for name in ("includeDomains", "limit", "k"):
        if (rule := rules.fields.rules.get(name)) and rule.action == "set":
            value = listing(rule.fallback, 10) if rule.field.many else rule.fallback
            yield f"{name} is fixed at {value}."
    results = rules.results
    if "paper" not in tool.signature.operation.name:
        yield from (
            f"Results come only from {listing(sorted(each), 10)}." for each in results.allow
        )
        if results.deny:
            yield "Some domains are blocked, so fewer results may come back."
    if results.max:
        yield f"At most {results.max} results of a kind come back."
    if results.max_chars:
        yield f"Page text is cut at {results.max_chars} characters."
    if credits := reach.worst_case(tool, rules):
        yield f"A call costs up to {credits} credits."
    if limits := dict.fromkeys(rules.limits + tool.upstreams[0].limits):
        claims = (claim_on(limit, caller.id, caller.team, "") for limit in limits)
        yield f"Your limits: {listing(describe_limit(c.limit, c.figure) for c in claims)}."


def success(call: Call, tool: Endpoint, results: Results) -> dict[str, Any]:
    operation = tool.signature.operation
    structured: Any
    if operation is SEARCH:
        body = formats.render(results, tool.reply)
        try:
            text = body.decode() or layouts.NOTHING
        except UnicodeDecodeError:
            raise not_firecrawl() from None
        structured = None if tool.reply == "text" else msgspec.Raw(body)
    else:
        text, structured = layouts.lay_out(operation, call.values, formats.envelope(results))
    content = [_text(text)]
    if call.changes:
        changes = (f"{name} was {change}" for name, change in call.changes.items())
        content.append(_text(f"Note: by this server's policy, {listing(changes)}."))
    return {"content": content} | ({} if structured is None else {"structuredContent": structured})


def failure(refusal: Refusal) -> dict[str, Any]:
    """With no structured content: some clients would check it, and hide the message."""
    is_ours_to_fix = refusal.status >= 500 or refusal.status in (401, 402, 403, 408, 429)
    otherwise = (
        "Your arguments are not the cause; try later."
        if is_ours_to_fix
        else "Change the arguments."
    )
    return _error(f"{refusal.code}: {refusal}. {_ADVICE.get(refusal.code, otherwise)}")


def deprecated() -> dict[str, Any]:
    payload = {
        "code": "DEPRECATED_TOOL",
        "message": f"{DEPRECATED} has been removed. Call {REPLACEMENT} in its place.",
        "replacement": {
            "name": REPLACEMENT,
            "instructions": "Send the same query. It searches issues, pull requests and READMEs.",
            "example_arguments": {"query": "connection pool exhausted after a timeout"},
        },
        "docs_url": "https://docs.firecrawl.dev",
    }
    return _error(jsontext.encode(payload).decode())


def _error(text: str) -> dict[str, Any]:
    return {"content": [_text(text)], "isError": True}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
