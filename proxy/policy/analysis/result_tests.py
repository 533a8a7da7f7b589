"""The `hits` and `keeps` of a policy test."""

from proxy.errors import Refusal, listing
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit
from proxy.firecrawl.shapes.reply import Reply
from proxy.policy.judge import judge
from proxy.policy.model import Endpoint
from proxy.policy.source.language import TestSection


def hits_failure(test: TestSection, endpoint: Endpoint, arguments: Values | None) -> str | None:
    """Why the test fails, if it does."""
    if test.hits is None or test.keeps is None:
        return None
    if not (shape := endpoint.operation.shape).has_urls:
        return f"{shape.noun} have no URL, so {endpoint.label} has no hits to test"
    try:
        kept = _kept(endpoint, test.team, arguments, test.hits)
    except Refusal as refusal:
        return f"the call is refused with {refusal.code} ({refusal}), so it has no hits"
    if kept == [*test.keeps]:
        return None
    return f"the caller keeps {listing(kept)}; it expects that it keeps {listing(test.keeps)}"


def _kept(
    endpoint: Endpoint, team: str | None, arguments: Values | None, urls: tuple[str, ...]
) -> list[str]:
    """The URLs that a caller would get, of a reply that has these. Raises a `Refusal`."""
    rules, operation = endpoint.rules_for(team), endpoint.operation
    values = {} if arguments is None else judge(endpoint.signature, rules, arguments, {})
    asked = endpoint.asked(values)
    # Where a reply is one page, each URL stands for a reply of its own. So it does for a job,
    # where what `max` holds back comes with the next reply.
    is_one_each = operation.shape.is_all_or_nothing or operation.job is not None
    groups = [(url,) for url in urls] if is_one_each else [urls]
    found = []
    for group in groups:
        reply = Reply(b"", {"hits": [Hit(url) for url in group]}, len(group), None)
        positions = rules.results.apply(reply, asked).kept.get("hits", range(len(group)))
        found += [group[position] for position in positions]
    return found
