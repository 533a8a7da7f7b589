"""The audit line of one call. Metrics are counted from the same record."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, final

from msgspec import UNSET, to_builtins

from proxy.errors import Refusal
from proxy.telemetry.verdict import ShadowVerdict


@final
class Entry:
    def __init__(self, time: float, request_id: str, policy: str) -> None:
        self.time = time
        self.request_id = request_id
        self.policy = policy
        self.route: str | None = None
        self.tool: str | None = None
        self.caller: str | None = None
        self.team: str | None = None
        self.status = 200
        self.code: str | None = None
        self.rule: str | None = None
        self.credits = 0
        self.cache: str | None = None
        self.upstream: str | None = None
        self.duration_us = 0
        self.upstream_us = 0
        self.wait_us = 0
        self.hits: int | None = None
        self.removed = 0
        self.saved = 0
        # A line has the rest only where they are set.
        self.user: str | None = None
        self.trace_id: str | None = None
        self.shadow: ShadowVerdict | None = None
        self.method: str | None = None
        self.estimated = False  # `credits` is our guess, since Firecrawl never said
        self.replayed = False  # it was sent again, after a reused connection died
        self.repeat = False  # its last follower died, and may have written this end too
        self.endpoint: str | None = None  # of Firecrawl's API, where no route serves it
        self.job: str | None = None  # Firecrawl's id of the job that it starts, asks about or ends
        self.ended: str | None = None  # a job's last status, on the line of its end
        self.changed: str | None = None
        self.error: str | None = None
        self.query: Any = UNSET  # Where queries are audited, a call without one has None.
        self.outbound: Any = None

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)

    def line(self) -> dict[str, Any]:
        line: dict[str, Any] = {
            "time": _spell(self.time),
            "request_id": self.request_id,
            "policy": self.policy,
            "route": self.route,
            "tool": self.tool,
            "caller": self.caller,
            "team": self.team,
            "status": self.status,
            "code": self.code,
            "rule": self.rule,
            "credits": self.credits,
            "cache": self.cache,
            "upstream": self.upstream,
            "duration_us": self.duration_us,
            "upstream_us": self.upstream_us,
            "wait_us": self.wait_us,
            "hits": self.hits,
            "removed": self.removed,
            "saved": self.saved,
        }
        _add(line, "user", self.user)
        _add(line, "trace_id", self.trace_id)
        _add(line, "shadow", None if self.shadow is None else to_builtins(self.shadow))
        _add(line, "method", self.method)
        _add(line, "estimated", self.estimated)
        _add(line, "replayed", self.replayed)
        _add(line, "repeat", self.repeat)
        _add(line, "endpoint", self.endpoint)
        _add(line, "job", self.job)
        _add(line, "ended", self.ended)
        _add(line, "changed", self.changed)
        _add(line, "error", self.error)
        if self.query is not UNSET:
            line["query"] = self.query
        _add(line, "outbound", self.outbound)
        return line

    def sibling(self) -> "Entry":
        """For another call in the same request."""
        entry = Entry(self.time, self.request_id, self.policy)
        entry.route, entry.caller, entry.team = self.route, self.caller, self.team
        entry.user = self.user
        return entry

    def refuse(self, refusal: Refusal) -> None:
        self.status, self.code = refusal.status, refusal.code
        self.rule, self.error = refusal.rule, refusal.message


def _add(line: dict[str, Any], key: str, value: object) -> None:
    if value is not None and value is not False:
        line[key] = value


def _spell(time: float) -> str:
    second = int(time)
    microseconds = str(1_000_000 + int((time - second) * 1e6))[1:]
    return f"{_spell_second(second)}.{microseconds}Z"


@lru_cache(4)
def _spell_second(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}"
