"""The audit line of one call. Metrics are counted from the same record."""

from datetime import datetime
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from proxy.errors import Refusal


class ShadowVerdict(Struct, gc=False, omit_defaults=True):
    """How the shadow policy would have treated a call otherwise. It holds no text of a caller's."""

    policy: str
    code: str | None = None  # it would have refused the call, by `rule`
    rule: str | None = None
    admitted: bool = False  # it would have let in a call that was refused
    changed: str | None = None  # the fields that it would have sent otherwise
    removed: int = 0  # hits that were returned, and that it would have removed
    kept: int = 0  # hits that were removed, and that it would have returned


class Entry(Struct, gc=False):
    time: datetime
    request_id: str
    policy: str
    route: str | None = None
    tool: str | None = None
    caller: str | None = None
    team: str | None = None
    status: int = 200
    code: str | None = None
    rule: str | None = None
    credits: int = 0
    cache: str | None = None
    upstream: str | None = None
    duration_us: int = 0
    upstream_us: int = 0
    wait_us: int = 0
    hits: int | None = None
    removed: int = 0
    saved: int = 0
    user: str | UnsetType = UNSET
    trace_id: str | UnsetType = UNSET
    shadow: ShadowVerdict | UnsetType = UNSET
    method: str | UnsetType = UNSET
    estimated: bool | UnsetType = UNSET  # `credits` is our guess, since Firecrawl never said
    replayed: bool | UnsetType = UNSET  # it was sent again, after a reused connection died
    repeat: bool | UnsetType = UNSET  # its last follower died, and may have written this end too
    endpoint: str | UnsetType = UNSET  # of Firecrawl's API, where no route serves it
    job: str | UnsetType = UNSET  # Firecrawl's id of the job that it starts, asks about or ends
    ended: str | UnsetType = UNSET  # a job's last status, on the line of its end, which is no call
    changed: str | UnsetType = UNSET
    error: str | UnsetType = UNSET
    query: Any = UNSET
    outbound: Any = UNSET

    def sibling(self) -> "Entry":
        """For another call in the same request."""
        entry = Entry(
            self.time, self.request_id, self.policy, self.route, None, self.caller, self.team
        )
        entry.user = self.user
        return entry

    def refuse(self, refusal: Refusal) -> None:
        self.status, self.code = refusal.status, refusal.code
        self.rule, self.error = refusal.rule, refusal.message
