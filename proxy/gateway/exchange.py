"""Making one attempt: build its request, reserve its ceiling, send it, and settle."""

from time import monotonic
from typing import Final

from proxy.errors import Refusal
from proxy.firecrawl import outbound
from proxy.firecrawl.fields import Changes
from proxy.firecrawl.shapes.outline import Outliner, with_json_texts, with_plain_texts
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.started import read_start
from proxy.gateway import setbacks
from proxy.gateway.attempt import Attempt
from proxy.gateway.call import Call
from proxy.gateway.client import Client
from proxy.gateway.room import HUGE_REPLY, Room
from proxy.gateway.setbacks import Setback
from proxy.gateway.sharing import Sharing
from proxy.gateway.upstreams import Upstreams
from proxy.limits.limiter import Limiter, Reservation
from proxy.policy.sending import request_for
from proxy.wire.eager import FAULTS
from proxy.wire.link import Answer
from proxy.wire.link_errors import Dropped, LinkError, Stale, Unreachable, Unwanted

# A server closes an idle connection without reading from it. If the close comes later than this
# after a request was sent, the request was probably read, and so it is not replayed.
MAX_STALE_TIME: Final = 0.5


class Exchange:
    def __init__(self, upstreams: Upstreams, limiter: Limiter, audit_queries: bool) -> None:
        self._clients = upstreams.clients
        self._capacity = upstreams.capacity
        self._room = Room(upstreams.capacity)
        self._limiter = limiter
        self._audit_queries = audit_queries

    async def make(self, call: Call, attempt: Attempt, sharing: Sharing | None) -> Reply | Setback:
        """Raises `Full`. The attempt keeps its reservation only if it is to be replayed."""
        upstream, entry, is_replay = attempt.upstream, call.entry, attempt.reservation is not None
        client = self._clients[upstream.name]
        if client.health.failures and not (is_replay or _is_let_through(call, attempt, client)):
            return setbacks.skipped(client.name)
        try:
            key = call.caller.own_key or client.key()
            message = self._build(call, attempt, client, key)
            if call.request.peer.gone or self._capacity.is_closed:
                self._check_wanted(call, sharing)
            if not is_replay:
                asked = self._limiter.reserve_eagerly(
                    call.applicant,
                    call.rules.limits,
                    upstream.limits,
                    _price(call, attempt) if self._limiter.ledger else 0,
                    has_fallback=attempt.has_fallback,
                    job=attempt.job,
                )
                if isinstance(asked, Reservation):
                    attempt.reservation = asked
                else:
                    attempt.reservation = await asked
                    self._check_wanted(call, sharing)
            began = monotonic()
            _set_deadline(call, attempt, began)
        except FAULTS:
            _settle(call, attempt, 0)
            raise
        if sharing is not None:
            sharing.lead()
        if self._audit_queries:
            entry.outbound = attempt.sent
        entry.upstream, answer = upstream.name, None
        try:
            # A start is never replayed, so it must not meet a connection that has just closed.
            on_new_link = is_replay or attempt.job is not None
            answer = await client.pool.send(
                message, attempt.deadline, on_new_link, call.is_wanted, call.hold
            )
            if len(answer.body) > HUGE_REPLY:
                await self._room.to_decode(call, answer.body)
            if answer.status == 200:
                entry.upstream_us += int((monotonic() - began) * 1e6)
                return _take_reply(call, attempt, client, key, answer)
            outcome: Answer | LinkError = answer
        except Unwanted:
            _settle(call, attempt, 0)
            raise self._unwanted(sharing) from None
        except LinkError as error:
            # If the replay cannot connect, the first send may still have been read.
            outcome = Dropped() if is_replay and isinstance(error, Unreachable) else error
            error.__traceback__ = None
        except FAULTS:
            _settle(call, attempt, _estimate(call, attempt, "ceiling"))
            raise
        entry.upstream_us += int((elapsed := monotonic() - began) * 1e6)
        setback = setbacks.of(outcome, call, attempt, key)
        is_unread = isinstance(outcome, Stale) and elapsed < MAX_STALE_TIME
        if is_unread and call.operation.changes_nothing(call.values):
            entry.replayed = True
            return setback
        return _take_setback(call, attempt, client, setback)

    def _build(self, call: Call, attempt: Attempt, client: Client, key: str) -> bytes:
        upstream, signature = attempt.upstream, call.endpoint.signature
        left = attempt.deadline and max(0.001, attempt.deadline - monotonic())
        sent = request_for(call.endpoint, call.rules, call.values, upstream, call.changes, left)
        if attempt.affordable is not None:
            economies = Changes()
            if humbler := signature.operation.within(
                sent, upstream.dialect, attempt.affordable, economies
            ):
                sent, attempt.economies = humbler, economies
        attempt.sent = sent
        target, body = outbound.encode(signature, sent, upstream.api)
        trace = call.request.headers.get(b"traceparent")
        return client.message(signature.method, target, body, key, trace)

    def _check_wanted(self, call: Call, sharing: Sharing | None) -> None:
        if self._capacity.is_closed or not call.is_wanted():
            raise self._unwanted(sharing)

    def _unwanted(self, sharing: Sharing | None) -> Refusal:
        if sharing is not None:
            sharing.step_aside()  # an equal call, whose caller is still there, can take over
        if self._capacity.is_closed:
            message = "The proxy is stopping, so the call was not sent; try again shortly"
            return Refusal("UNAVAILABLE", message, rule="stopping", retry_after=1)
        message = "The call was not sent, since its caller had closed the connection"
        return Refusal("CALLER_GONE", message, rule="http")


def _is_let_through(call: Call, attempt: Attempt, client: Client) -> bool:
    """Whether an attempt is made at an upstream that has been failing."""
    health = client.health
    if attempt.is_probe or health.is_up_for(call.caller.id):
        return True
    # A call that has queued for an upstream stays with it, as it does with its last one.
    can_move_on = attempt.has_fallback and not call.applicant.is_queued
    if not (can_move_on or health.wastes_credits):
        return True
    is_chosen = health.take_probe(is_only_hope=not can_move_on)
    attempt.is_probe = is_chosen and health.wastes_credits
    return is_chosen


def _price(call: Call, attempt: Attempt) -> int:
    """What to reserve: the ceiling, or the list price for a job and where there is no ceiling."""
    operation, api = call.operation, attempt.upstream.api
    attempt.list_price = operation.list_price(attempt.sent, api)
    if attempt.job is not None or not operation.fetches(attempt.sent):
        return attempt.list_price
    return operation.ceiling(attempt.sent, api) or attempt.list_price


def _set_deadline(call: Call, attempt: Attempt, now: float) -> None:
    upstream = attempt.upstream
    if not attempt.deadline:
        attempt.deadline = now + (upstream.timeout or call.operation.timeout(attempt.sent))
    elif now >= attempt.deadline and attempt.retries:
        # A retry now would be billed, and its reply would come too late.
        cause = "The upstream answered 429, and no time was left to try again"
        raise Refusal("UPSTREAM_TIMEOUT", cause, rule=f"upstreams.{upstream.name}")


def _outliner(call: Call) -> Outliner | None:
    """The way to read pages that suits what the call will do with them, if it opens them."""
    form, is_tool = call.endpoint.reply, call.entry.tool is not None
    if call.rules.results.rewrites_texts:
        return with_json_texts
    if call.operation.shape.passes_on(form, is_tool=is_tool):
        return None
    return with_plain_texts if form == "text" and not is_tool else with_json_texts


def _take_reply(
    call: Call, attempt: Attempt, client: Client, key: str, answer: Answer
) -> Reply | Setback:
    operation, sent = call.operation, attempt.sent
    has_pages = call.rules.page_content and operation.fetches(sent)
    try:
        if attempt.job is not None:
            reply = read_start(answer.body)
        elif has_pages and (outliner := _outliner(call)) is not None:
            reply = operation.shape.read_outlined(answer.body, outliner)
        else:
            reply = operation.shape.read(answer.body)
    except Refusal:
        return _take_setback(call, attempt, client, setbacks.of(answer, call, attempt, key))
    _settle(call, attempt, operation.cost(sent, reply) if reply.credits is None else reply.credits)
    if client.health.failures or client.health.denials:
        client.health.note_success(is_own_key=bool(call.caller.own_key))
    call.sent = sent
    if attempt.economies:
        call.changes |= attempt.economies
    return operation.review(sent, reply) if has_pages else reply


def _take_setback(call: Call, attempt: Attempt, client: Client, setback: Setback) -> Setback:
    if setback.bill == "failed page":
        cost = call.operation.cost_of_failure(attempt.sent, setback.refusal)
    elif setback.bill == "nothing" or (attempt.is_probe and setback.is_upstreams_fault):
        cost = 0
    else:
        cost = _estimate(call, attempt, setback.bill)
    _settle(call, attempt, cost)
    client.health.note(setback)
    return setback


def _estimate(call: Call, attempt: Attempt, bill: setbacks.Bill) -> int:
    """For a call that Firecrawl may have billed without saying so."""
    ceiling = _price(call, attempt)
    call.entry.estimated = True
    return ceiling if bill == "ceiling" else attempt.list_price


def _settle(call: Call, attempt: Attempt, cost: int) -> None:
    reservation, attempt.reservation = attempt.reservation, None
    if reservation is not None:
        call.entry.credits += cost
        reservation.settle(cost)
