"""One call, as it passes through the gateway."""

from time import monotonic
from typing import Any, Final, final

from proxy.auth.caller import Caller
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.operation import Operation
from proxy.firecrawl.shapes.shape import Results
from proxy.limits import claim
from proxy.limits.applicant import Applicant
from proxy.policy.model import Endpoint, Rules
from proxy.telemetry.entry import Entry
from proxy.telemetry.tracing import TracedAttempt
from proxy.wire.messages import Request
from proxy.wire.shares import Hold, Shares

# Some clients close their sending half at once and still read the reply, so for this long after
# that, a first attempt is made all the same.
HALF_CLOSE_GRACE: Final = 0.25


@final
class Call:
    __slots__ = (
        "applicant",
        "attempts",
        "caller",
        "changes",
        "endpoint",
        "entry",
        "gave_bound",
        "is_follow_up",
        "judged",
        "message",
        "operation",
        "request",
        "results",
        "rules",
        "sent",
        "values",
    )

    # These are known once the call has been judged.
    endpoint: Endpoint
    operation: Operation
    rules: Rules
    values: Values
    gave_bound: bool  # of a job's start: whether it has a bound of the caller's own
    sent: Values  # what its reply answers, once it has one

    def __init__(self, request: Request, entry: Entry, caller: Caller, address: str) -> None:
        self.request = request
        self.entry = entry
        self.caller = caller
        self.applicant = Applicant(caller.id, caller.team, address, caller.user)
        self.changes: Changes = {}
        self.is_follow_up = False  # it comes after a wait, a failed attempt or a call of its batch
        # The rest is for those who watch a call: a shadow policy, and traces.
        self.message: Any = None  # of MCP, as it came
        self.judged: Values | None = None  # what the rules made of its arguments, if they passed
        self.results: Results | None = None
        self.attempts: list[TracedAttempt] | None = None  # None unless spans are exported

    def continue_as(self, caller: Caller) -> None:
        """The same caller, now that its body has named a user."""
        self.caller = caller
        if caller.user is not None:
            self.entry.user = self.applicant.user = caller.user

    def sibling(self) -> "Call":
        """Another call in the same request."""
        call = Call(self.request, self.entry.sibling(), self.caller, self.applicant.address)
        call.attempts = None if self.attempts is None else []
        return call

    def hold(self, shares: Shares) -> Hold:
        """Made when it is first needed, since a small call has none."""
        if self.request.hold is None:
            self.request.hold = Hold(shares, self.caller.id)
        return self.request.hold

    def is_wanted(self) -> bool:
        """Credits are not spent for a caller who has gone."""
        peer = self.request.peer
        if not peer.gone:
            return True
        return not self.is_follow_up and monotonic() < peer.half_closed_at + HALF_CLOSE_GRACE

    async def wait_in_queue(self) -> bool:
        """After `Full`: whether the call has waited for its turn, and should ask again."""
        began, has_waited = monotonic(), await self.applicant.wait_in_queue()
        self.entry.wait_us += int((monotonic() - began) * 1e6)
        self.is_follow_up |= has_waited
        return has_waited and not self.request.peer.gone

    def headers(self) -> str:
        """What its reply says of its limits, its rules and the cache."""
        entry, claims = self.entry, self.applicant.claims
        lines = claim.headers(claims) if claims else ""
        if self.changes:
            lines += f"X-Firescreen-Changed: {entry.changed}\r\n"
        if entry.removed:
            lines += f"X-Firescreen-Removed: {entry.removed}\r\n"
        return f"{lines}X-Cache: {entry.cache}\r\n" if entry.cache else lines
