"""The life of a call: judge its arguments, obtain a reply, and sift that."""

from proxy.firecrawl.account import AccountOperation
from proxy.firecrawl.fields import Values
from proxy.firecrawl.kinds import is_empty
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.shape import Results
from proxy.gateway import account
from proxy.gateway.attempts import Attempts
from proxy.gateway.cache import Cache
from proxy.gateway.call import Call
from proxy.gateway.jobs.desk import Desk
from proxy.gateway.jobs.follower import Follower
from proxy.gateway.jobs.polls import Polls
from proxy.gateway.room import HUGE_BODY, HUGE_REPLY, Room
from proxy.gateway.upstreams import Upstreams
from proxy.limits.full import Full
from proxy.limits.limiter import Limiter
from proxy.policy.judge import judge
from proxy.policy.limits import Rate
from proxy.policy.model import Endpoint, Policy, needs_other_credential
from proxy.policy.rules.screens.screens import WITHHELD, Screened
from proxy.wire.capacity import SMALL
from proxy.wire.eager import in_step


class Gateway:
    desk: Desk  # only with a store, which a policy that has a job route always has

    def __init__(
        self,
        policy: Policy,
        upstreams: Upstreams,
        limiter: Limiter,
        cache: Cache,
        follower: Follower | None,
    ) -> None:
        self._attempts = Attempts(upstreams, limiter, cache, follower, policy.audit_queries)
        if follower is not None:
            self.desk = Desk(policy, follower, Polls(upstreams.capacity))
        self.room = Room(upstreams.capacity)
        self._limiter = limiter
        self._audit_queries = policy.audit_queries

    async def run(self, call: Call, endpoint: Endpoint, arguments: Values) -> Results:
        """The call's results, or a `Refusal`."""
        try:
            await in_step()
            self._judge(call, endpoint, arguments)
            await in_step()
            operation = call.operation
            if operation.effect.is_local and isinstance(operation, AccountOperation):
                reply = await account.answer(call, operation, self._limiter)
            else:
                reply = await self._attempts.obtain(call)
            if len(reply.body) > SMALL and self.room.capacity.counts(len(reply.body)):
                return await self._sift_large(call, reply)
            await in_step()
            return _sift(call, reply)
        except Screened as refusal:
            # The match may be only in the form that would be sent, as with a host in capitals.
            if self._audit_queries and refusal.path[0] == _audited(endpoint):
                call.entry.query = WITHHELD
            raise
        finally:
            if call.changes:
                changes = [f"{name}={how}" for name, how in call.changes.items()]
                call.entry.changed = ", ".join(changes)

    async def make_room(self, call: Call, endpoint: Endpoint) -> None:
        """Wait for room to parse a large body. A caller who is over a rate is refused first."""
        if len(call.request.body) > HUGE_BODY and (full := await self.full_rates(call, endpoint)):
            call.applicant.claims = full.claims
            raise full.refusal()
        await self.room.for_body(call)

    async def full_rates(self, call: Call, endpoint: Endpoint) -> Full | None:
        """What would refuse the call, whatever its arguments are. Nothing is counted."""
        # A limit for each user is left out, since the unread body may name the user.
        limits = [
            each for each in endpoint.rules_for(call.caller.team).limits if each.per != "user"
        ]
        rates = tuple(each for each in limits if type(each) is Rate and not each.wait)
        claims = await self._limiter.read(call.applicant, rates)
        for claim in claims:
            claim.is_full = claim.left < 1
        return Full(claims, 0) if any(claim.is_full for claim in claims) else None

    async def start(self, call: Call, endpoint: Endpoint, arguments: Values) -> Values:
        """`run`, for a call that starts a job. It gives Firecrawl's envelope, with no link."""
        kind = endpoint.operation.job
        call.gave_bound = not is_empty(arguments.get((kind and kind.bound) or ""))
        envelope = (await self.run(call, endpoint, arguments)).reply.envelope(opens_hits=True)
        call.entry.hits = None
        envelope.pop("url", None)
        if dropped := call.rules.urls.dropped(arguments, call.values):
            shown = endpoint.shown(dropped, call.caller.team)
            theirs = envelope.get("invalidURLs")
            envelope["invalidURLs"] = [*shown, *(theirs if type(theirs) is list else ())]
        return envelope | {"id": call.entry.job}

    async def _sift_large(self, call: Call, reply: Reply) -> Results:
        is_tool = call.entry.tool is not None
        is_plain = call.operation.shape.passes_on(call.endpoint.reply, is_tool=is_tool)
        stays_bytes = is_plain and not reply.is_v1 and not call.rules.results.rewrites_texts
        await self.room.for_reply(call, len(reply.body), reply.hits, stays_bytes=stays_bytes)
        await in_step()
        results = _sift(call, reply)
        if len(reply.body) > HUGE_REPLY:
            await self.room.take_turn(call, len(reply.body))
        return results

    def _judge(self, call: Call, endpoint: Endpoint, arguments: Values) -> None:
        if self._audit_queries:
            query = arguments.get(_audited(endpoint)) or None
            call.entry.query = endpoint.shown(query, call.caller.team)
        caller = call.caller
        if endpoint.only_auth is not None and caller.entry not in endpoint.only_auth:
            raise needs_other_credential()
        call.endpoint, call.operation = endpoint, endpoint.operation
        rules = call.rules = endpoint.rules_for(caller.team)
        values = judge(endpoint.signature, rules, arguments, call.changes)
        call.values = call.sent = call.judged = values
        if rules.page_content and call.operation.fetches(values):
            call.values = call.operation.make_private(values, caller.owner)


def _audited(endpoint: Endpoint) -> str:
    """The field that is the `query` of an audit line, if any."""
    return next((name for name, field in endpoint.signature.fields.items() if field.is_audited), "")


def _sift(call: Call, reply: Reply) -> Results:
    results = call.results = call.rules.results.apply(reply, call.endpoint.asked(call.values))
    call.entry.hits, call.entry.removed = reply.hits - results.removed, results.removed
    if results.removed and call.operation.shape.is_all_or_nothing:
        [[page]] = reply.groups.values()
        raise call.rules.urls.withholding(page.url)
    return results
