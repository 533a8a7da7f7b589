"""The differences that a shadow policy has found, added up by rule and caller."""

from collections import Counter, OrderedDict
from datetime import UTC, datetime

from msgspec import Struct

from proxy.telemetry.entry import Entry

MOST = 2000  # findings for each auth entry, so that a crowd with no credential pushes out no key


class Finding(Struct):
    """The calls of one caller that one rule would treat otherwise. The rest is the last one's."""

    caller: str | None
    outcome: str
    rule: str
    time: datetime
    count: int = 0
    code: str | None = None
    team: str | None = None
    route: str | None = None
    tool: str | None = None
    request_id: str = ""


class ShadowTally:
    def __init__(self) -> None:
        self.totals: Counter[tuple[str, str, str]] = Counter()  # by outcome, rule and caller
        self.begin()

    def begin(self) -> None:
        """Other policies are compared from now on. Only `totals` runs on, as a counter must."""
        self.since = datetime.now(UTC)
        self.judged = 0
        self.outcomes: Counter[str] = Counter()
        self._entries: dict[str, OrderedDict[object, Finding]] = {}

    def add(
        self, e: Entry, caller: str | None, is_key: bool, outcome: str, rule: str, code: str | None
    ) -> None:
        auth = (caller or "").partition("/")[0]
        # Only keys are named by a policy. Any other caller could add series without end.
        self.totals[outcome, rule, (caller or "") if is_key else auth and f"{auth}/*"] += 1
        self.outcomes[outcome] += 1
        if (findings := self._entries.get(auth)) is None:
            findings = self._entries[auth] = OrderedDict()
        key = (caller, outcome, rule)
        found = findings[key] = findings.get(key) or Finding(*key, e.moment)
        findings.move_to_end(key)
        found.count, found.time, found.request_id = found.count + 1, e.moment, e.request_id
        found.code, found.team, found.route, found.tool = code, e.team, e.route, e.tool
        if len(findings) > MOST:
            findings.popitem(last=False)

    def findings(self) -> list[Finding]:
        """New refusals first, and then the most frequent."""
        found = (each for findings in self._entries.values() for each in findings.values())
        return sorted(found, key=lambda each: (each.outcome != "refused", -each.count))
