"""What an alert says."""

import hashlib
from html import escape

from proxy import jsontext
from proxy.limits.claim import Claim
from proxy.limits.periods import DAY
from proxy.limits.store import Alert

# An id is remembered this long past its period, since replicas' clocks may differ.
MARGIN = 2 * DAY


def id_of(claim: Claim, percent: int, is_early: bool = False) -> str:
    """An id that every replica works out alike, so that the store keeps the alert once.

    `claim` must have been read, so that it knows its period. An early refusal has an id of its own,
    which leaves the alert for 100% to be sent when the credits do run out.
    """
    subject = jsontext.encode([*claim.counter, claim.days, "early" if is_early else percent])
    return hashlib.sha256(subject).hexdigest()[:32]


def reached(claim: Claim, percent: int, spent: int) -> Alert:
    return _alert(id_of(claim, percent), claim, f"has reached {percent}%", percent, spent)


def refusing(claim: Claim, spent: int, is_early: bool) -> Alert:
    """`is_early` means that the budget refused a large call, and still has room for others."""
    return _alert(id_of(claim, 100, is_early), claim, "is turning work away", 100, spent)


def _alert(id: str, claim: Claim, news: str, percent: int, spent: int) -> Alert:
    assert claim.period is not None
    limit, (credits, period), resets = claim.limit, claim.figure, claim.period[1]
    text = (
        f"The budget {limit.name} for {_whom(claim)} {news}: {spent:,} of {credits:,} credits"
        f" a {period} are used. It starts again on {resets:%Y-%m-%d} at 00:00 UTC."
    )
    body = {
        # A caller can choose its own name. Slack must not read a mention, link or style in it.
        "text": escape(text, quote=False),
        "mrkdwn": False,
        "id": id,
        "limit": limit.name,
        "holder": claim.name,
        "percent": percent,
        "spent": spent,
        "credits": credits,
        "resets": resets,
    }
    return Alert(id, jsontext.encode(body).decode(), claim.reset + MARGIN)


def _whom(claim: Claim) -> str:
    if claim.limit.per == "all":
        return "everyone"
    return claim.name if claim.team is None else f"team {claim.team}"
