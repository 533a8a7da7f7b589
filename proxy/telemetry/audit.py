"""The step in which every call ends. Entries are written and counted in batches."""

import asyncio
import secrets
from time import time
from typing import Final, final

from proxy import jsontext
from proxy.telemetry.entry import Entry
from proxy.telemetry.metrics import Metrics
from proxy.telemetry.output import Output
from proxy.telemetry.refusals import Refusals
from proxy.telemetry.tracing import Tracer

# Small batches keep the pause for one of them well under a millisecond.
MAX_BATCH: Final = 256
MAX_DELAY: Final = 0.05


@final
class Audit:
    def __init__(self, output: Output, tracer: Tracer | None = None) -> None:
        self.output = output
        self.tracer = tracer
        self.metrics = Metrics()
        self.refusals = Refusals()
        self._batch: list[Entry] = []
        self._timer: asyncio.TimerHandle | None = None
        self._is_due = False
        self._id_start = secrets.token_hex(7)  # tells replicas and restarts apart
        self._id_number = 10**9

    def next_id(self) -> str:
        self._id_number += 1
        return f"{self._id_start}{self._id_number}"

    def begin(self, policy: str) -> Entry:
        return Entry(time(), self.next_id(), policy)

    def record(self, entry: Entry) -> None:
        batch = self._batch
        batch.append(entry)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(MAX_DELAY, self.flush)
        if len(batch) >= MAX_BATCH:
            self.flush()
        elif not self._is_due and entry.time - batch[0].time > MAX_DELAY / 2:
            # Just after a reply has left, a flush delays nobody. The timer could fire mid-call.
            self._is_due = True
            asyncio.get_running_loop().call_soon(self.flush)

    def record_end(self, entry: Entry) -> None:
        """The end of a job. It comes after the calls that are waiting to be written."""
        self.flush()
        self.output.write(_encode_lines([entry]))
        self.metrics.count_end(entry)

    def flush(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        batch, self._batch, self._timer, self._is_due = self._batch, [], None, False
        if batch:
            self.output.write(_encode_lines(batch))
            self.metrics.count(batch)
            for entry in batch:
                if entry.code:
                    self.refusals.add(entry)


def _encode_lines(entries: list[Entry]) -> bytes:
    lines = bytearray()
    for entry in entries:
        lines += jsontext.encode_plain(entry.line())
        lines += b"\n"
    return bytes(lines)
