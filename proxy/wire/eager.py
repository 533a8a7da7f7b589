"""Coroutines that run without an asyncio task, and in step with each other.

A task and a future cost a trip through the event loop for each wake-up. Here, the coroutines that
one pass over the sockets has woken run as a batch, and at `await in_step()` each lets the others
catch up. One short stretch of code then runs many times in a row, which suits the processor's
caches, and the writes leave back to back.

Such a coroutine may await any future. It is never cancelled, so a call always settles. It starts
with no context variables, and nobody else sees those that it sets. It has no `current_task()`, so
code that needs one (timeouts, httpx, redis) goes in a task of its own.
"""

import asyncio
import logging
from collections.abc import Coroutine, Generator
from contextvars import Context
from functools import partial
from typing import Any, Final, TypeVar, cast, final

log = logging.getLogger(__name__)

# Nothing cancels the coroutine itself, so a CancelledError means that a future which it awaited
# was cancelled. That is one more way to fail, and `except Exception` would miss it.
FAULTS: Final = (Exception, asyncio.CancelledError)

T = TypeVar("T")

Yielding = Generator[Any, None, None]


@final
class Step:
    """Awaiting it lets the others of the batch catch up."""

    def __init__(self) -> None:
        self._once: tuple[Step, ...] = (self,)

    def __await__(self) -> Yielding:
        return cast(Yielding, iter(self._once))  # An iterator costs less than a generator.


_IN_STEP: Final = Step()
_END_OF_CALL: Final = Step()


def in_step() -> Step:
    return _IN_STEP


def end_call() -> Step:
    """A step that also clears the context variables, for a coroutine that serves many calls."""
    return _END_OF_CALL


def run(coroutine: Coroutine[Any, Any, None]) -> None:
    """Run it up to its first real wait, and arrange for the rest."""
    _advance([_Work(coroutine)])


def future_of(coroutine: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
    """`run`, with a future for its outcome, which several may await."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()

    async def deliver() -> None:
        try:
            future.set_result(await coroutine)
        except FAULTS as error:
            future.set_exception(error)

    run(deliver())
    return future


@final
class _Work:
    __slots__ = ("context", "resume", "send")

    def __init__(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self.send = coroutine.send
        self.clear_context()

    def clear_context(self) -> None:
        self.context = Context()
        self.resume = self.context.run


def _advance(batch: list[_Work]) -> None:
    for work in batch:  # The list grows, so those that reach a step go on after the others.
        try:
            awaited = work.resume(work.send, None)
        except StopIteration:
            continue
        except FAULTS:
            log.exception("a coroutine failed")
            continue
        if awaited is _IN_STEP or awaited is None:  # `asyncio.sleep(0)` gives None.
            batch.append(work)
        elif isinstance(awaited, Signal):
            awaited.parked = work
        elif awaited is _END_OF_CALL:
            if work.context:
                work.clear_context()
            batch.append(work)
        else:
            awaited._asyncio_future_blocking = False  # asyncio's handshake with what drives it
            awaited.add_done_callback(partial(_resumed.add, work))


@final
class Batch:
    """Coroutines that were woken for the same reason, and so will run the same code."""

    __slots__ = ("_works",)

    def __init__(self) -> None:
        self._works: list[_Work] = []

    def add(self, work: _Work, _future: object = None) -> None:
        if not self._works:
            asyncio.get_running_loop().call_soon(self._run)
        self._works.append(work)

    def _run(self) -> None:
        works, self._works = self._works, []
        _advance(works)


@final
class Signal:
    """Awaiting it parks one eager coroutine until `wake`."""

    __slots__ = ("parked",)

    def __init__(self) -> None:
        self.parked: _Work | None = None

    def __await__(self) -> Yielding:
        return cast(Yielding, iter((self,)))

    def wake(self, batch: Batch) -> None:
        work = self.parked
        if work is not None:
            self.parked = None
            batch.add(work)

    def wake_now(self) -> None:
        """Run it alone, up to its next real wait."""
        work, self.parked = self.parked, None
        if work is not None:
            _advance([work])


_resumed: Final = Batch()
