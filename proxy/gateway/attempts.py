"""Obtaining a reply. There is one loop: make an attempt, and on a setback choose the next one."""

import asyncio
from time import monotonic
from typing import Final

from proxy.firecrawl.shapes.reply import Reply
from proxy.gateway.attempt import Attempt
from proxy.gateway.cache import Cache
from proxy.gateway.call import Call
from proxy.gateway.exchange import Exchange
from proxy.gateway.jobs.follower import Follower
from proxy.gateway.jobs.start import Starts
from proxy.gateway.setbacks import Setback
from proxy.gateway.sharing import Sharing
from proxy.gateway.upstreams import Upstreams
from proxy.limits.full import Full
from proxy.limits.limiter import Limiter
from proxy.policy.model import Upstream
from proxy.telemetry.tracing import note_attempt
from proxy.wire.capacity import Capacity
from proxy.wire.eager import FAULTS, in_step

MAX_RETRY_WAIT: Final = 10.0


class Attempts:
    def __init__(
        self,
        upstreams: Upstreams,
        limiter: Limiter,
        cache: Cache,
        follower: Follower | None,
        audit_queries: bool,
    ) -> None:
        self._exchange = Exchange(upstreams, limiter, audit_queries)
        self._starts = Starts(self._exchange, follower) if follower else None
        self._capacity = upstreams.capacity
        self._limiter = limiter
        self._cache = cache

    async def obtain(self, call: Call) -> Reply:
        """A reply from the cache or an upstream, or a `Refusal`."""
        attempt, sharing = Attempt(_upstreams_of(call)), None
        if call.rules.cache is not None:
            sharing = Sharing.of(call, call.rules.cache, self._cache, self._limiter)
            await in_step()
        try:
            while True:
                outcome: Reply | Setback | Full
                try:
                    if sharing is not None and (reply := await sharing.recall()) is not None:
                        return reply
                    if call.operation.job is None or self._starts is None:
                        outcome = await self._exchange.make(call, attempt, sharing)
                    else:
                        outcome = await self._starts.make(call, attempt)
                except Full as full:
                    outcome = full.with_traceback(None)
                if isinstance(outcome, Full):
                    attempt = await _after_full(call, attempt, outcome, sharing)
                    continue
                if call.attempts is not None:
                    refusal = None if isinstance(outcome, Reply) else outcome.refusal
                    note_attempt(call.attempts, call.entry, refusal)
                if isinstance(outcome, Reply):
                    return outcome if sharing is None else sharing.publish(outcome, attempt)
                attempt = await _after_setback(call, attempt, outcome, self._capacity)
        except FAULTS as error:
            call.applicant.leave_queue()
            if sharing is not None:
                sharing.fail(error)
            raise


async def _after_setback(
    call: Call, attempt: Attempt, setback: Setback, capacity: Capacity
) -> Attempt:
    """The next attempt, or the setback's refusal if there is none."""
    call.is_follow_up = True
    if attempt.reservation is not None:
        return attempt.replayed()
    # The next upstream would bill the call again, or do again what the first may have done.
    may_repeat = setback.bill == "nothing" and call.operation.changes_nothing(call.values)
    if attempt.has_fallback and (setback.is_untaken or (setback.is_upstreams_fault and may_repeat)):
        return _at_next_upstream(call, attempt)
    if setback.is_throttled and attempt.retries < attempt.upstream.retries:
        wait = 2.0**attempt.retries if setback.retry_after is None else setback.retry_after
        if wait <= MAX_RETRY_WAIT and monotonic() + wait < attempt.deadline:
            call.entry.wait_us += int(wait * 1e6)
            await capacity.unless_closed(asyncio.sleep(wait))
            return attempt.retried()
    raise setback.refusal


async def _after_full(call: Call, attempt: Attempt, full: Full, sharing: Sharing | None) -> Attempt:
    """The attempt to make after moving on, waiting or asking for less, or the limit's refusal."""
    is_theirs = any(claim.limit in attempt.upstream.limits for claim in full.blocking)
    if is_theirs and attempt.has_fallback and not call.applicant.is_queued:
        return _at_next_upstream(call, attempt)
    if sharing is not None:
        sharing.step_aside()
    if await call.wait_in_queue():
        # Calls that ended meanwhile may have left more credits than this attempt was cut down to.
        is_stale = attempt.affordable is not None and full.affordable is not None
        return attempt.within(None) if is_stale else attempt
    # The ceiling does not fit. If not even the list price does, the refusal should name that.
    if full.affordable is not None:
        affordable = max(full.affordable, attempt.list_price)
        if affordable < min(full.credits, attempt.affordable or full.credits):
            return attempt.within(affordable)
    raise full.refusal() from None


def _at_next_upstream(call: Call, attempt: Attempt) -> Attempt:
    """Each upstream gives a call its own deadline, and its own time to wait in a queue."""
    call.applicant.stop_waiting()
    return Attempt(attempt.upstreams[1:])


def _upstreams_of(call: Call) -> tuple[Upstream, ...]:
    upstreams = call.endpoint.upstreams
    if not call.caller.own_key:
        return upstreams
    return (next(upstream for upstream in upstreams if upstream.caller_keys),)
