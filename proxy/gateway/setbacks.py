"""What an attempt that brought no reply means: for its caller, its bill and its upstream."""

import re
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from time import time
from typing import Literal

from proxy.errors import Refusal
from proxy.firecrawl.complaints import complaint, site_failure
from proxy.firecrawl.shapes.reply import not_firecrawl
from proxy.gateway.attempt import Attempt
from proxy.gateway.call import Call
from proxy.wire.link import Answer
from proxy.wire.link_errors import Late, LinkError, NoRoom, TooLarge, Unreachable

Bill = Literal["nothing", "failed page", "list price", "ceiling"]

# With these, a gateway in front of Firecrawl says that it gave up waiting, or lost its connection.
_GATEWAY_TIMEOUTS = (504, 524)
_BAD_GATEWAY = 502


@dataclass(frozen=True, slots=True, kw_only=True)
class Setback:
    refusal: Refusal  # what the caller is told, if no later attempt does better
    bill: Bill
    is_untaken: bool = False  # this upstream surely did nothing, and another one might serve it
    is_throttled: bool = False  # this upstream may serve it after a while
    is_upstreams_fault: bool = False  # it counts against the upstream's health
    is_answered: bool = False  # the upstream is working, though it refused this request
    is_denial: bool = False  # it refused the proxy's own key, or that account has no credits
    retry_after: float | None = None
    # The caller, if the failure may be due to the site that it asked for and not to the upstream.
    suspect: str | None = None

    @property
    def may_be_taken(self) -> bool:
        """Whether the upstream may have acted on the request."""
        return self.bill in ("list price", "ceiling") or (
            self.is_upstreams_fault and not self.is_untaken
        )


def of(outcome: Answer | LinkError, call: Call, attempt: Attempt, key: str) -> Setback:
    if isinstance(outcome, LinkError):
        setback = _of_link(outcome, f"upstreams.{attempt.upstream.name}")
    else:
        setback = _of_answer(outcome, call, attempt, key)
    if not setback.is_untaken and call.operation.fetches(attempt.sent):
        return replace(setback, suspect=call.caller.id)
    return setback


def _of_answer(answer: Answer, call: Call, attempt: Attempt, key: str) -> Setback:
    operation, status, wait = call.operation, answer.status, retry_after(answer)
    if operation.fetches(attempt.sent) and (
        failure := site_failure(status, answer.body, key, wait)
    ):
        return Setback(refusal=failure, bill="failed page")
    if status == 200:
        return Setback(refusal=not_firecrawl(), bill="list price", is_upstreams_fault=True)
    rule = f"upstreams.{attempt.upstream.name}"
    is_own_key, is_about_key = bool(call.caller.own_key), status in (401, 402)
    refusal = _refusal(answer, rule, key, wait, operation.omissible, is_own_key=is_own_key)
    return Setback(
        refusal=refusal,
        bill=_bill_for(refusal, status, call, attempt),
        is_untaken=status in (402, 429),
        is_throttled=status == 429,
        is_upstreams_fault=status >= 500,
        is_answered=status < 500 and not (is_about_key and is_own_key),
        is_denial=is_about_key and not is_own_key,
        retry_after=wait,
    )


def _bill_for(refusal: Refusal, status: int, call: Call, attempt: Attempt) -> Bill:
    operation, sent = call.operation, attempt.sent
    if status in _GATEWAY_TIMEOUTS and operation.list_price(sent, attempt.upstream.api):
        return "ceiling"
    if not operation.fetches(sent):
        return "nothing"
    is_start = attempt.job is not None
    # Firecrawl queues a job's work before it answers the start, and can still fail after that.
    if status == _BAD_GATEWAY or (is_start and status >= 500):
        return "list price"
    # URLs are scanned before a fetch can crash, and before a start can be refused for having none.
    is_after_scans = status == (400 if is_start else 500)
    return (
        "failed page" if is_after_scans and operation.cost_of_failure(sent, refusal) else "nothing"
    )


def refusal_for(outcome: Answer | LinkError, upstream: str, key: str) -> Refusal:
    """For a request that costs nothing, and was made with the proxy's own key."""
    rule = f"upstreams.{upstream}"
    if isinstance(outcome, LinkError):
        return _of_link(outcome, rule).refusal
    return _refusal(outcome, rule, key, retry_after(outcome), frozenset(), is_own_key=False)


def skipped(upstream: str) -> Setback:
    """For an attempt that was not made, because the upstream keeps failing."""
    message = "The upstream keeps failing, so the call was not sent; try again shortly"
    refusal = Refusal("UNAVAILABLE", message, rule=f"upstreams.{upstream}", retry_after=1)
    return Setback(refusal=refusal, bill="nothing", is_untaken=True)


def _of_link(error: LinkError, rule: str) -> Setback:
    message = f"The upstream {error}"
    if isinstance(error, NoRoom):
        refusal = Refusal("UNAVAILABLE", message, rule="capacity", retry_after=1)
        return Setback(refusal=refusal, bill="ceiling")
    refusal = Refusal(
        "UPSTREAM_TIMEOUT" if isinstance(error, Late) else "UPSTREAM_ERROR", message, rule=rule
    )
    if isinstance(error, Unreachable):
        return Setback(refusal=refusal, bill="nothing", is_untaken=True, is_upstreams_fault=True)
    if isinstance(error, TooLarge):  # the work was done, and it is what the caller asked for
        return Setback(refusal=refusal, bill="ceiling")
    bill: Bill = "ceiling" if isinstance(error, Late) else "list price"
    return Setback(refusal=refusal, bill=bill, is_upstreams_fault=True)


def _refusal(
    answer: Answer,
    rule: str,
    key: str,
    wait: float | None,
    omissible: frozenset[str],
    *,
    is_own_key: bool,
) -> Refusal:
    status = answer.status
    if status == 401 and not is_own_key:
        return Refusal("UPSTREAM_ERROR", "The upstream refused the proxy's key (401)", rule=rule)
    if not 400 <= status < 500:
        return Refusal("UPSTREAM_ERROR", f"The upstream answered {status}", rule=rule)
    return complaint(status, answer.body, key, rule, wait, omissible)


def retry_after(answer: Answer) -> float | None:
    """In seconds, from either form of the header."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text := answer.retry_after or ""):
        return float(text)
    try:
        return max(0, parsedate_to_datetime(text).timestamp() - time())
    except (ValueError, OverflowError):
        return None
