"""The credits of one transaction: read once, changed in memory, and written once."""

import sqlite3
from collections import defaultdict

from proxy.limits import periods
from proxy.limits.claim import Claim, CounterId
from proxy.limits.store import CALL_LEASE, Batch
from proxy.limits.stores.sqlite import rows

_SPENT = """$0, $1, $2, $3, (
    SELECT coalesce(sum(credits), 0) FROM budgets
    WHERE name = $0 AND holder = $1 AND day >= $2 AND day < $3
)"""
_ADD = """
    INSERT INTO {} SELECT $0, $1, $2, $3 FROM given WHERE true
    ON CONFLICT DO UPDATE SET credits = credits + excluded.credits
"""
_PUBLISH = "INSERT OR REPLACE INTO in_flight SELECT $0, $1, $2, $3, $4 FROM given"


class Books:
    """`budgets` has a claim for each counter and period that the transaction will ask about."""

    def __init__(
        self, db: sqlite3.Connection, batch: Batch, budgets: list[Claim], replica: str, now: float
    ) -> None:
        self.today = today = int(now // periods.DAY)
        self.usage: dict[tuple[str, str, int], int] = defaultdict(int)
        self._budgets: dict[tuple[str, str, int], int] = defaultdict(int)
        self._db, self._replica, self._now = db, replica, now
        self._own = defaultdict(int, batch.in_flight)
        self._republished = set(batch.republished)
        self._others: dict[CounterId, int] | None = None
        # By counter and then by period, since a job keeps a period that a reload has changed.
        self._spent: dict[CounterId, dict[tuple[int, int], int]] = {}
        asked = [*{claim.counter + self._days(claim) for claim in budgets}]
        for name, holder, start, end, spent in rows.read(db, _SPENT, "given", asked):
            self._spent.setdefault((name, holder), {})[start, end] = spent
        for (name, holder, day), credits in batch.settlements.budgets.items():
            self.add((name, holder), today if day is None else day, credits)
        for (team, caller, day), credits in batch.settlements.usage.items():
            self.usage[team, caller, today if day is None else day] += credits

    def spent(self, claim: Claim) -> int:
        return self._spent[claim.counter][self._days(claim)]

    def fill_in(self, claim: Claim, newly_in_flight: int = 0) -> None:
        """Fill in what a refusal or a reading needs, beyond what is left."""
        claim.days = self._days(claim)
        claim.reset = claim.days[1] * periods.DAY - self._now
        if claim.is_full:
            known = self._own[claim.counter] + self._in_flight_elsewhere()[claim.counter]
            claim.in_flight = min(claim.used, known + newly_in_flight)

    def add(self, counter: CounterId, day: int, credits: int) -> None:
        self._budgets[(*counter, day)] += credits
        spent = self._spent.get(counter, {})
        for start, end in spent:
            if start <= day < end:
                spent[start, end] += credits

    def add_in_flight(self, counter: CounterId, credits: int) -> None:
        self._own[counter] += credits
        self._republished.add(counter)

    def write(self) -> None:
        for table, sums in (("budgets", self._budgets), ("usage", self.usage)):
            changed = [(*key, credits) for key, credits in sums.items() if credits]
            rows.write(self._db, _ADD.format(table), changed)
        expires = self._now + CALL_LEASE
        own = [(*each, self._replica, self._own[each], expires) for each in self._republished]
        rows.write(self._db, _PUBLISH, own)

    def _days(self, claim: Claim) -> tuple[int, int]:
        return periods.bounds(claim.figure.period, claim.limit.resets_on, self.today)

    def _in_flight_elsewhere(self) -> dict[CounterId, int]:
        if self._others is None:
            self._others = defaultdict(int)
            source = "given JOIN in_flight ON name = $0 AND holder = $1"
            found = rows.read(self._db, "$0, $1, replica, credits, expires", source, [*self._spent])
            for name, holder, replica, credits, expires in found:
                # An expiry far ahead was written before the clock was set back.
                if replica != self._replica and 0 < expires - self._now < 2 * CALL_LEASE:
                    self._others[name, holder] += credits
        return self._others
