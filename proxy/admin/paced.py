"""Readings of the store whose cost grows with the number of callers."""

import asyncio
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# With this, any number of open consoles takes about a twentieth of the process's time.
REST = 20
LONGEST_REST = 60.0


class Paced(Generic[T]):
    """Those who ask together share one reading, and it is reused for `rest` times what it took."""

    def __init__(self, rest: float = REST) -> None:
        self._rest = rest
        self._reading: asyncio.Task[T] | None = None
        self._subject: object = None

    async def get(self, subject: object, read: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """A reading of another `subject`, such as another policy or day, is not reused."""
        if self._reading is None or self._subject != subject:
            self._subject, self._reading = subject, asyncio.create_task(self._timed(read))
        return await self._reading

    async def _timed(self, read: Callable[[], Coroutine[Any, Any, T]]) -> T:
        began, rest = monotonic(), 0.0
        try:
            found = await read()
            rest = min(LONGEST_REST, self._rest * (monotonic() - began))
            return found
        finally:
            asyncio.get_running_loop().call_later(rest, self._forget, asyncio.current_task())

    def _forget(self, reading: object) -> None:
        if self._reading is reading:
            self._reading = None
