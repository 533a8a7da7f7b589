"""What one upstream is sent for a call. Serving, `explain` and `check` all ask here."""

from proxy.firecrawl import outbound
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.operation import Terms
from proxy.policy.model import Endpoint, Rules, Upstream


def request_for(
    endpoint: Endpoint,
    rules: Rules,
    values: Values,
    upstream: Upstream,
    changes: Changes,
    seconds: float = 0.0,
) -> Values:
    """`seconds` is the time that is left, if that is less than the upstream's whole timeout."""
    operation = endpoint.operation
    sent = outbound.complete(operation, values, upstream.dialect)
    if not (rules.page_content and operation.fetches(sent)):
        return sent
    terms = Terms(endpoint.pdf_cap(rules), seconds or upstream.timeout or operation.timeout(sent))
    sent = operation.bound(sent, upstream.api, terms, changes)
    if upstream.omit:  # a bound may have added one of these
        outbound.omit(operation, sent, upstream.dialect)
    return sent
