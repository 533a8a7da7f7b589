"""Coroutines that run without an asyncio task, and in step with each other.

A task and a future cost a trip through the event loop for each wake-up. Here, the coroutines that
one pass over the sockets has woken run as a batch, and at `await in_step()` each lets the others
catch up. One short stretch of code then runs many times in a row, which suits the processor's
caches, and the writes leave back to back. docs/performance.md has the measurements.

Such a coroutine may await any future. It is never cancelled, so a call always settles. It has no
`current_task()`, so code that needs one (timeouts, httpx, redis) goes in a task of its own.
"""

import asyncio
import logging
import types
from collections.abc import Coroutine, Generator
from functools import partial
from typing import Any

log = logging.getLogger(__name__)

Work = Coroutine[Any, Any, None]


@types.coroutine
def in_step() -> Generator[None, None, None]:
    yield


def run(*works: Work) -> None:
    """Run each up to its next real wait, and arrange for the rest."""
    batch = list(works)
    for work in batch:  # which grows, so those that reach a step go on after the others
        try:
            awaited = work.send(None)
        except StopIteration:
            continue
        except Exception:
            log.exception("a coroutine failed")
            continue
        if awaited is None:
            batch.append(work)
        elif type(awaited) is Signal:
            awaited.parked = work
        else:
            awaited._asyncio_future_blocking = False  # asyncio's handshake with what drives it
            awaited.add_done_callback(partial(_resumed.add, work))


class Batch:
    """Coroutines that were woken for the same reason, and so will run the same code."""

    def __init__(self) -> None:
        self._works: list[Work] = []

    def add(self, work: Work, _future: object = None) -> None:
        if not self._works:
            asyncio.get_running_loop().call_soon(self._run)
        self._works.append(work)

    def _run(self) -> None:
        works, self._works = self._works, []
        run(*works)


class Signal:
    """Parks one eager coroutine until `wake`."""

    __slots__ = ("parked",)

    def __init__(self) -> None:
        self.parked: Work | None = None

    @types.coroutine
    def wait(self) -> Generator["Signal", None, None]:
        yield self

    def wake(self, batch: Batch) -> None:
        work = self.parked
        if work is not None:
            self.parked = None
            batch.add(work)


_resumed = Batch()
