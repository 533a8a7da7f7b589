"""Coroutines that run without an asyncio task.

A task and a future cost a trip through the event loop for every wake-up, a tenth of a small
call. Here the socket's callback resumes the coroutine directly.

Such a coroutine may await any future. It is never cancelled, so a call always settles. It has
no `current_task()`, so code that needs one (timeouts, httpx, redis) goes in a task of its own.
"""

import types
from collections.abc import Coroutine, Generator
from typing import Any

Work = Coroutine[Any, Any, None]


class Signal:
    """Parks one eager coroutine until `wake`."""

    __slots__ = ("parked",)

    def __init__(self) -> None:
        self.parked: Work | None = None

    @types.coroutine
    def wait(self) -> Generator["Signal", None, None]:
        yield self

    def wake(self) -> None:
        work = self.parked
        if work is not None:
            self.parked = None
            run(work)


def run(work: Work) -> None:
    """Run `work` up to its next wait, and arrange for the rest."""
    try:
        awaited = work.send(None)
    except StopIteration:
        return
    if type(awaited) is Signal:
        awaited.parked = work
    else:
        awaited._asyncio_future_blocking = False  # asyncio's handshake with whatever drives it
        awaited.add_done_callback(lambda _: run(work))
