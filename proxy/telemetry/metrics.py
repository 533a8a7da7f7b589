"""Running totals. Every label is a name from the policy or a fixed word, so they stay bounded."""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Final

from proxy.telemetry.entry import Entry
from proxy.telemetry.history import History, Totals

# Upper bounds of the latency buckets, in microseconds.
BOUNDS: Final = (
    *(step * 10**power for power in range(1, 8) for step in (2.5, 5, 10)),
    float("inf"),
)

Outcome = tuple[str | None, str | None, str | None, int, str | None, str | None, str | None]


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * len(BOUNDS)  # cumulative
        self.total = 0

    def add(self, values: list[int]) -> None:
        values.sort()
        self.total += sum(values)
        for index, bound in enumerate(BOUNDS):
            self.counts[index] += bisect_right(values, bound)


class Metrics:
    def __init__(self) -> None:
        self.calls: Counter[Outcome] = Counter()
        self.spent: dict[str | None, int] = defaultdict(int)  # by team
        self.saved: dict[str | None, int] = defaultdict(int)
        self.empty: Counter[tuple[str | None, str]] = Counter()  # by route and cause
        self.ended: Counter[tuple[str | None, str]] = Counter()  # jobs, by route and status
        self.own_time = Histogram()
        self.upstream_time = Histogram()
        self.refused = 0
        self.history = History()

    def totals(self) -> Totals:
        own, upstream = tuple(self.own_time.counts), tuple(self.upstream_time.counts)
        return Totals(own[-1], self.refused, own, upstream)

    def count_end(self, entry: Entry) -> None:
        self.spent[entry.team] += entry.credits
        self.ended[entry.route, str(entry.ended)] += 1

    def count(self, batch: list[Entry]) -> None:
        if self.history.is_due():
            self.history.mark(self.totals())
        self.calls.update(
            [(e.route, e.tool, e.team, e.status, e.code, e.rule, e.cache) for e in batch]
        )
        self.own_time.add([e.duration_us - e.upstream_us - e.wait_us for e in batch])
        self.upstream_time.add([e.upstream_us for e in batch if e.upstream])
        for entry in batch:
            self.spent[entry.team] += entry.credits
            if entry.code:
                self.refused += 1
            if entry.saved:
                self.saved[entry.team] += entry.saved
            if entry.hits == 0:
                self.empty[entry.route, "rules" if entry.removed else "upstream"] += 1
