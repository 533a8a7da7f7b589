"""A batch as `batch.lua` reads it, and the script's answer."""

from collections import Counter
from typing import Any, Literal

import msgspec

from proxy.limits import periods
from proxy.limits.claim import Claim, CounterId
from proxy.limits.job import Job
from proxy.limits.store import CALL_LEASE, Batch, JobWrite, Ticket
from proxy.limits.stores.redis.keys import Keys
from proxy.policy.limits import Budget, JobSlots, Rate, Slots
from proxy.policy.units import PERIODS

USAGE_DAYS = 400

# Whether a counter is full, what is left, its reset in milliseconds, and what is in flight.
Reading = tuple[float, float, float, float]


class Answer(msgspec.Struct, array_like=True):
    now: int  # by the server's clock, in milliseconds
    outcome: Literal["decided", "skipped", "wrong day"]
    readings: list[Reading]  # for each claim: of the writes, and then of the tickets
    held: list[str | None]  # for each write

    @property
    def today(self) -> int:
        return self.now // 1000 // periods.DAY

    def fill_in(self, batch: Batch) -> None:
        readings, today = iter(self.readings), self.today
        for write, held in zip(batch.writes, self.held, strict=True):
            write.held = None if held is None else msgspec.json.decode(held, type=dict[int, int])
            for claim in write.claims:
                _fill_in(claim, next(readings), today)
        for ticket in batch.tickets:
            fits = not ticket.is_reading
            for claim in ticket.claims:
                reading = next(readings)
                if fits and not reading[0]:  # An admitted call needs only its headers' figures.
                    claim.left, claim.reset = int(reading[1]), reading[2] / 1000
                else:
                    _fill_in(claim, reading, today)
                    fits = False
            if fits:
                ticket.day, ticket.at = today, self.now


def _fill_in(claim: Claim, reading: Reading, today: int) -> None:
    is_full, left, reset, in_flight = reading
    claim.is_full, claim.left, claim.in_flight = bool(is_full), int(left), int(in_flight)
    claim.reset = reset / 1000
    if type(claim.limit) is Budget:
        claim.days = periods.bounds(claim.figure.period, claim.limit.resets_on, today)


class Encoder:
    """Lua reads JSON's null as true, so False stands for a value that is absent."""

    def __init__(self, batch: Batch, keys: Keys, replica: str, today: int) -> None:
        self._keys, self._replica, self._today = keys, replica, today
        self._batch, self._in_flight = batch, batch.in_flight
        self._numbers: dict[CounterId, int] = {}
        self._counters: list[Any] = []
        self._has_jobs = False
        keys.name(f"replica:{replica}")  # the script takes it as its second key

    def request(self) -> dict[str, Any]:
        batch = self._batch
        keys, settlements, today = self._keys, batch.settlements, self._today
        self._usage_day(today)
        return {
            "number": batch.number,
            "is_abandoned": batch.is_abandoned,
            "today": today,
            "lease": CALL_LEASE * 1000,
            "usage_prefix": keys.prefix + "usage:",
            "usage_days": USAGE_DAYS,
            "budgets": [
                (keys.counter(Budget.keyword, (name, holder)), day or today, credits)
                for (name, holder, day), credits in settlements.budgets.items()
            ],
            "usage": [
                (_spender(team, caller), self._usage_day(day or today), credits)
                for (team, caller, day), credits in settlements.usage.items()
            ],
            "withdrawn": self._calls(settlements.withdrawn) if settlements.withdrawn else (),
            "released": self._leases(settlements.released),
            "renewed": self._leases(batch.renewed),
            "republished": [
                (self._in_flight_key(each), self._in_flight.get(each, 0))
                for each in batch.republished
            ],
            "writes": [self._write(write) for write in batch.writes],
            "tickets": [self._ticket(ticket) for ticket in batch.tickets],
            # These two come last, since the writes and tickets fill them in.
            "counters": self._counters,
            "jobs": self._has_jobs and keys.of_all_jobs(),
        }

    def _ticket(self, ticket: Ticket) -> tuple[Any, ...]:
        job = ticket.job
        return (
            [self._numbers.get(claim.counter) or self._number(claim) for claim in ticket.claims],
            ticket.credits,
            ticket.credits and _spender(ticket.team, ticket.caller),
            ticket.lease and self._replica + ticket.lease,
            job is not None and self._job(job, job.record(), job.lease),
            ticket.is_reading,
        )

    def _write(self, write: JobWrite) -> dict[str, Any]:
        job = write.job
        # A write whose answer was lost may have taken credits yesterday, unknown to `job.held`.
        for day in (*job.held, self._today - 1):
            self._usage_day(day)
        return self._job(job, write.record, write.lease) | {
            "id_key": bool(write.upstream_id) and self._keys.upstream_id(write.upstream_id or ""),
            "spender": _spender(job.team, job.caller),
            "budgets": [self._counter(claim) for claim in write.claims],
            "wanted": write.wanted,
            "spent": write.spent,
            "keep": write.keep is not None and int(write.keep * 1000),
            "frees_slots": write.frees_slots,
            "takes_over": write.takes_over,
        }

    def _job(self, job: Job, record: str, lease: str | None) -> dict[str, Any]:
        keys, self._has_jobs = self._keys, True
        slots = [keys.counter(JobSlots.keyword, slot) for slot in job.slots]
        sets = [keys.jobs_of(job.caller), *slots]
        return {
            "id": job.id,
            "key": keys.job(job.id),
            "record": record,
            "lease": lease,
            "sets": sets,
        }

    def _number(self, claim: Claim) -> int:
        self._counters.append(self._counter(claim))
        number = self._numbers[claim.counter] = len(self._counters)
        return number

    def _counter(self, claim: Claim) -> tuple[Any, ...]:
        limit, counter, (amount, period) = claim.limit, claim.counter, claim.figure
        spec = limit.keyword, self._keys.counter(limit.keyword, counter), amount
        if type(limit) is Budget:
            days = periods.bounds(period, limit.resets_on, self._today)
            return *spec, days, self._in_flight_key(counter), self._in_flight.get(counter, 0)
        return *spec, _milliseconds(period)

    def _in_flight_key(self, counter: CounterId) -> str:
        return self._keys.counter("in-flight", counter)

    def _usage_day(self, day: int) -> int:
        self._keys.name(f"usage:{day}")
        return day

    def _leases(self, tickets: list[Ticket]) -> list[tuple[str, str]]:
        return [
            (self._keys.counter(Slots.keyword, claim.counter), self._replica + ticket.lease)
            for ticket in tickets
            for claim in ticket.claims
            if type(claim.limit) is Slots
        ]

    def _calls(self, tickets: list[Ticket]) -> list[tuple[str, int, int, int]]:
        calls = Counter(
            (self._keys.counter(Rate.keyword, claim.counter), claim.figure.period, ticket.at)
            for ticket in tickets
            for claim in ticket.claims
            if type(claim.limit) is Rate
        )
        return [(key, _milliseconds(period), at, n) for (key, period, at), n in calls.items()]


def _milliseconds(period: str | None) -> int:
    return PERIODS[period] * 1000 if period else 0


def _spender(team: str | None, caller: str) -> str:
    return f"{team or ''}\n{caller}"  # no name holds a line break
