"""Handing finished calls to a thread that makes spans of them. A call only appends to a queue."""

import threading
from collections import deque
from collections.abc import Callable
from time import time_ns
from typing import NamedTuple, final

from proxy.errors import Refusal
from proxy.telemetry.entry import Entry
from proxy.telemetry.traceparent import Parent

MAX_WAITING = 4096  # calls; when more come than the SDK can take, the oldest get no span
PAUSE = 0.1
LAST_EXPORT = 2.0  # seconds that a stopping process waits for its receiver


class TracedAttempt(NamedTuple):
    """One request to an upstream."""

    upstream: str
    ended_ns: int
    duration_us: int
    code: str | None


class Traced(NamedTuple):
    entry: Entry
    parent: Parent | None
    attempts: list[TracedAttempt]


def note_attempt(
    attempts: list[TracedAttempt] | None, entry: Entry, refusal: Refusal | None
) -> None:
    """Call it after each attempt. One that took no time at an upstream was never sent."""
    if attempts is None:
        return
    duration = entry.upstream_us - sum(each.duration_us for each in attempts)
    if duration and entry.upstream:
        attempts.append(
            TracedAttempt(entry.upstream, time_ns(), duration, refusal.code if refusal else None)
        )


@final
class Tracer:
    def __init__(self, export: Callable[[Traced], None], shut_down: Callable[[], None]) -> None:
        self._export, self._shut_down = export, shut_down
        self._waiting: deque[Traced] = deque(maxlen=MAX_WAITING)
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="spans", daemon=True)
        self._thread.start()

    def record(self, entry: Entry, parent: Parent | None, attempts: list[TracedAttempt]) -> None:
        self._waiting.append(Traced(entry, parent, attempts))

    def close(self) -> None:
        self._is_closing.set()
        self._thread.join(LAST_EXPORT)

    def _work(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._is_closing.wait(PAUSE)
            while self._waiting:
                self._export(self._waiting.popleft())
        self._shut_down()
