"""The differences that a shadow policy has found, added up by rule and caller."""

from collections import Counter, OrderedDict
from datetime import UTC, datetime

from msgspec import Struct

from proxy.telemetry.entry import Entry

MOST = 2000  # findings for each auth entry, so that keyless callers cannot push out the others


class Finding(Struct):
    """One caller's calls that one rule would treat otherwise, with the details of the latest."""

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
        """Start anew, for other policies. `totals` is kept, since a metric must never fall."""
        self.since = datetime.now(UTC)
        self.judged = 0
        self.outcomes: Counter[str] = Counter()
        self._by_auth: dict[str, OrderedDict[object, Finding]] = {}

    def add(
        self,
        entry: Entry,
        caller: str | None,
        is_key: bool,
        outcome: str,
        rule: str,
        code: str | None,
    ) -> None:
        auth = (caller or "").partition("/")[0]
        # Only API keys are labelled by name, since other callers could add series without end.
        self.totals[outcome, rule, (caller or "") if is_key else auth and f"{auth}/*"] += 1
        self.outcomes[outcome] += 1
        if (findings := self._by_auth.get(auth)) is None:
            findings = self._by_auth[auth] = OrderedDict()
        key = (caller, outcome, rule)
        found = findings[key] = findings.get(key) or Finding(*key, entry.moment)
        findings.move_to_end(key)
        found.count, found.time, found.request_id = found.count + 1, entry.moment, entry.request_id
        found.code, found.team, found.route, found.tool = code, entry.team, entry.route, entry.tool
        if len(findings) > MOST:
            findings.popitem(last=False)

    def findings(self) -> list[Finding]:
        """New refusals first, and then the most frequent."""
        found = (each for findings in self._by_auth.values() for each in findings.values())
        return sorted(found, key=lambda each: (each.outcome != "refused", -each.count))
