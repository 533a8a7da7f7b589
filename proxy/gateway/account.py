"""Answering a question about the account from the caller's own limits."""

from proxy import jsontext
from proxy.firecrawl.account import AccountOperation, AccountState, Balance, Load
from proxy.firecrawl.shapes.reply import Reply
from proxy.gateway.call import Call
from proxy.limits.claim import Claim
from proxy.limits.full import Full
from proxy.limits.limiter import Limiter
from proxy.policy.limits import Budget, Slots


async def answer(call: Call, operation: AccountOperation, limiter: Limiter) -> Reply:
    """The question counts against the caller's rates. It needs no slot and no credit."""
    while True:
        try:
            reserved = await limiter.reserve(call.applicant, call.rules.limits_without_slots, (), 0)
            reserved.settle(0)
            break
        except Full as full:
            if not await call.wait_in_queue():
                raise full.refusal() from None
    limits = call.rules.limits + call.endpoint.upstreams[0].limits
    claims = await limiter.read(call.applicant, limits)
    figures = operation.answer(AccountState(_balance(claims), _load(claims)), call.endpoint.reply)
    return operation.shape.read(jsontext.encode({"success": True} | figures))


def _balance(claims: list[Claim]) -> Balance | None:
    budget = _tightest(claims, Budget)
    if budget is None or budget.period is None:
        return None
    return Balance(max(0, budget.left), budget.figure.amount, budget.period)


def _load(claims: list[Claim]) -> Load:
    slots = _tightest(claims, Slots)
    return Load() if slots is None else Load(slots.used, slots.waiting, slots.figure.amount)


def _tightest(claims: list[Claim], kind: type) -> Claim | None:
    found = (claim for claim in claims if type(claim.limit) is kind)
    return min(found, key=lambda claim: claim.left, default=None)
