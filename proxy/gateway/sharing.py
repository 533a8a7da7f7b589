"""One call's part in the cache: it is answered from there, follows an equal call, or leads."""

from time import monotonic
from typing import final

from proxy import jsontext
from proxy.errors import Refusal
from proxy.firecrawl.shapes.reply import Reply
from proxy.gateway.attempt import Attempt
from proxy.gateway.cache import Cache, Flight, Key, Shared
from proxy.gateway.call import Call
from proxy.limits.limiter import Limiter, Reservation
from proxy.policy.model import Caching
from proxy.policy.sending import request_for


@final
class Sharing:
    __slots__ = ("_cache", "_call", "_flight", "_key", "_limiter", "_max_age", "_ttl")

    @staticmethod
    def of(call: Call, caching: Caching, cache: Cache, limiter: Limiter) -> "Sharing | None":
        """None for a call that must reach Firecrawl itself, whatever equal calls there are."""
        max_age = call.operation.max_age(call.values)
        if max_age and call.operation.changes_nothing(call.values):
            return Sharing(call, caching, max_age, cache, limiter)
        call.entry.cache = "miss"
        return None

    def __init__(
        self, call: Call, caching: Caching, max_age: float, cache: Cache, limiter: Limiter
    ) -> None:
        caller, endpoint = call.caller, call.endpoint
        alone = (caller.id, caller.user)
        readers = None if caching.shared else (caller.team,) if caller.team else alone
        sent = []
        for upstream in endpoint.upstreams:
            sent.append(request_for(endpoint, call.rules, call.values, upstream, call.changes))
        call.sent = sent[0]
        self._max_age = max_age
        self._key: Key = (endpoint.source, readers, caller.own_key, jsontext.encode_sorted(sent))
        self._call = call
        self._ttl = caching.ttl
        self._cache = cache
        self._limiter = limiter
        self._flight: Flight | None = None  # while it is this call's turn to ask an upstream

    async def recall(self) -> Reply | None:
        """A reply that another call paid for, or None if this one must ask. Raises `Full`."""
        cache, entry = self._cache, self._call.entry
        while self._flight is None:
            shared, flight = cache.get(self._key, self._ttl, self._max_age), None
            if shared is None:
                flight = cache.flights.get(self._key)
                if flight is None or await flight.is_my_turn():
                    self._flight = cache.flights[self._key] = flight or Flight()
                    entry.cache = "miss"
                    break
            if flight is None or not flight.has_failed:
                asked = self._limiter.reserve_eagerly(
                    self._call.applicant, self._call.rules.limits_without_slots, (), 0
                )
                (asked if isinstance(asked, Reservation) else await asked).settle(0)
            entry.cache = "hit" if flight is None else "shared"
            if flight is not None:
                shared = await self._follow(flight)
            if shared is not None:
                entry.saved = shared.credits
                return shared.reply
        return None

    def lead(self) -> None:
        """The call has been admitted, so the equal calls that wait can follow it."""
        if self._flight is not None:
            self._flight.lead()

    def publish(self, reply: Reply, attempt: Attempt) -> Reply:
        call, operation = self._call, self._call.operation
        if attempt.economies is not None:  # it asked for less than the equal calls do
            self._land(None)
            return reply
        shared = Shared(operation.shape.second_hand(reply), call.entry.credits, monotonic())
        shared.age = reply.age()
        if reply.hits and operation.may_keep(call.values):
            self._cache.keep(self._key, shared)
        self._land(shared)
        return reply

    def step_aside(self) -> None:
        """Let an equal call take over, when what stops this one applies only to its caller."""
        if self._flight is not None and self._flight.pass_on():
            self._flight = None
        self._land(None)

    def fail(self, error: BaseException) -> None:
        """Give the followers this call's refusal, since each of them would meet the same."""
        self._land(error if isinstance(error, Refusal) else None)

    async def _follow(self, flight: Flight) -> Shared | None:
        began = monotonic()
        outcome = await flight.outcome
        self._call.entry.wait_us += int((monotonic() - began) * 1e6)
        if isinstance(outcome, Refusal):
            raise outcome.with_traceback(None)
        return outcome

    def _land(self, outcome: Shared | Refusal | None) -> None:
        if self._flight is not None:
            self._flight = None
            self._cache.land(self._key, outcome)
