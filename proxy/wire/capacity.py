"""How much this process takes on before it refuses."""

import asyncio
import resource
from collections.abc import Coroutine
from typing import Any, Final, TypeVar, final

from proxy.errors import Refusal
from proxy.wire.shares import Shares
from proxy.wire.turns import Turns

T = TypeVar("T")

MAX_CALLS: Final = 10_000
# Up to here a message is too small to count, and cheaper to copy than to gather.
SMALL: Final = 8 << 10
LARGE_REPLY: Final = 64 << 10  # A longer one counts towards its caller's share.
# With more calls in flight than this, even small ones add up. Each then takes a turn, and a reply
# counts towards its caller's share as soon as it is longer than SMALL.
CROWD: Final = 256
# A TLS connection takes about 50 KB, which leaves three fifths of the memory for all else.
MEMORY_PER_TLS_CALL: Final = 128 << 10
MAX_BUFFERED: Final = 64 << 20
SPARE_DESCRIPTORS: Final = 64  # for the admin listener, the store, issuers and files


@final
class Capacity:
    def __init__(self, connections: int, calls: int, spare_calls: int = 0) -> None:
        self._most_connections = self.max_connections = connections
        self._most_calls = self.max_calls = calls
        self.spare_calls = spare_calls  # beyond those, kept for the callers who have few
        self.calls = 0
        self.buffered = 0  # bytes in the connections' buffers that count towards nobody's share
        self.shares = Shares()
        self.turns = Turns()
        self.is_closed = False  # The drain has ended, so nothing more is sent or waited for.
        self._waits: set[asyncio.Task[Any]] = set()

    def set_memory(self, memory: int, *, serves_tls: bool, dials_tls: bool) -> None:
        """TLS takes memory for each connection, so fewer calls are let in where it is used."""
        self.shares.set_memory(memory)
        sides = serves_tls + dials_tls
        calls = memory // (sides * MEMORY_PER_TLS_CALL) if sides else self._most_calls
        self.max_calls = min(self._most_calls, calls)
        connections = calls * 3 // 2 if serves_tls else self._most_connections
        self.max_connections = min(self._most_connections, connections)

    def counts(self, length: int) -> bool:
        """Whether a reply that is longer than SMALL counts towards its caller's share."""
        return length > LARGE_REPLY or self.calls > CROWD

    def close(self) -> None:
        self.is_closed = True
        self.shares.close()
        for task in self._waits:
            task.cancel()

    async def unless_closed(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Do it in a task of its own, and give up with None if the drain ends first."""
        self._waits.add(task := asyncio.create_task(work))
        try:
            return await task
        except asyncio.CancelledError:
            if self.is_closed:
                return None
            raise
        finally:
            self._waits.discard(task)


def overloaded() -> Refusal:
    message = "The proxy is at capacity; try again shortly"
    return Refusal("UNAVAILABLE", message, rule="capacity", retry_after=1)


def measure() -> Capacity:
    """Take the descriptors that we may have. A call needs two: the caller's and the upstream's."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * MAX_CALLS
    limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    connections = max(8, (limit - SPARE_DESCRIPTORS) // 2)
    # Fewer calls than connections, so that a probe or a refusal always finds room.
    calls = min(MAX_CALLS, connections * 7 // 8)
    return Capacity(connections, calls, calls // 16)
