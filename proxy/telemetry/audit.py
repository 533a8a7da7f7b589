"""The step in which every call ends. Entries are written and counted in batches."""

import asyncio
import secrets
from datetime import UTC, datetime
from itertools import count, repeat
from operator import attrgetter
from typing import Final

import msgspec

from proxy.telemetry.entry import Entry
from proxy.telemetry.metrics import Metrics
from proxy.telemetry.output import Output
from proxy.telemetry.refusals import Refusals
from proxy.telemetry.tracing import Tracer

# Small batches keep the pause for one of them well under a millisecond.
MAX_BATCH: Final = 256
MAX_DELAY: Final = 0.05

_encode_lines: Final = msgspec.json.Encoder().encode_lines
_now: Final = datetime.now


class Audit:
    def __init__(self, output: Output, tracer: Tracer | None = None) -> None:
        self.output = output
        self.tracer = tracer
        self.metrics = Metrics()
        self.refusals = Refusals()
        self._batch: list[Entry] = []
        # The random high bits tell replicas and restarts apart.
        numbers = count((secrets.randbits(55) | 1 << 55) << 40)
        self.next_id = map(bytes.hex, map(int.to_bytes, numbers, repeat(12))).__next__

    def begin(self, policy: str) -> Entry:
        return Entry(_now(UTC), self.next_id(), policy)

    def record(self, entry: Entry) -> None:
        batch = self._batch
        if not batch:
            asyncio.get_running_loop().call_later(MAX_DELAY, self.flush)
        batch.append(entry)
        if len(batch) >= MAX_BATCH:
            self.flush()

    def record_end(self, entry: Entry) -> None:
        """The end of a job. It comes after the calls that are waiting to be written."""
        self.flush()
        self.output.write(_encode_lines([entry]))
        self.metrics.count_end(entry)

    def flush(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            self.output.write(_encode_lines(batch))
            self.metrics.count(batch)
            for entry in filter(attrgetter("code"), batch):
                self.refusals.add(entry)
