"""Replies that can be used again: kept ones, and ones still on their way."""

import asyncio
import math
from collections import OrderedDict, deque
from functools import partial
from sys import getsizeof
from time import monotonic
from typing import Final, final

from proxy.errors import Refusal
from proxy.firecrawl.shapes.reply import Reply

MAX_BYTES: Final = 64 << 20
MAX_REPLY: Final = MAX_BYTES // 8  # so that one reply cannot empty the cache
MAX_LAID_OUT: Final = MAX_BYTES // 2  # for one reply with all its layouts

# Bytes that the objects around a reply take, measured with tracemalloc and rounded up.
_PER_REPLY: Final = 800
_PER_GROUP: Final = 140
_PER_HIT: Final = 64

# The endpoint's source, who may read it, a caller's own key, and the outbound requests.
Key = tuple[str, object, str | None, bytes]


@final
class Shared:
    """A reply as it is given to the calls that did not pay for it."""

    __slots__ = ("age", "credits", "fetched_at", "reply", "size")

    def __init__(self, reply: Reply, credits: int, fetched_at: float) -> None:
        self.reply = reply
        self.credits = credits  # what each call that gets it saves
        self.fetched_at = fetched_at
        self.age = 0.0  # in seconds, of its oldest page when it was fetched
        self.size = 0


@final
class Flight:
    """Equal calls in flight. One at a time asks for admission, and the first to get it leads."""

    def __init__(self) -> None:
        self.is_led = False
        # None if the leader was turned back half way, and each follower must start again.
        self.outcome: asyncio.Future[Shared | Refusal | None] = asyncio.Future()
        self._next: deque[asyncio.Future[bool]] = deque()

    @property
    def has_failed(self) -> bool:
        return self.outcome.done() and isinstance(self.outcome.result(), Refusal)

    async def is_my_turn(self) -> bool:
        if self.is_led:
            return False
        self._next.append(turn := asyncio.Future[bool]())
        return await turn

    def lead(self) -> None:
        self.is_led = True
        while self._next:
            self._next.popleft().set_result(False)

    def pass_on(self) -> bool:
        """Give the turn to the next call that waits for it. Returns whether there was one."""
        if self._next:
            self._next.popleft().set_result(True)
            return True
        return False


class Cache:
    def __init__(self) -> None:
        self.flights: dict[Key, Flight] = {}
        self.size = 0
        self._kept: OrderedDict[Key, Shared] = OrderedDict()

    def get(self, key: Key, ttl: float, max_age: float = math.inf) -> Shared | None:
        """The age is judged now, so a reload that shortens `ttl` applies at once."""
        shared = self._kept.get(key)
        if shared is None:
            return None
        kept_for = monotonic() - shared.fetched_at
        if kept_for >= ttl or kept_for + shared.age >= max_age:
            return None
        self._kept.move_to_end(key)
        return shared

    def keep(self, key: Key, shared: Shared) -> None:
        shared.size = _size(key, shared.reply)
        if shared.size > MAX_REPLY:
            return
        # The encoder leaves up to half as much again unused behind its output. A copy has none.
        shared.reply.body = bytes(memoryview(shared.reply.body))
        key = (*key[:-1], bytes(memoryview(key[-1])))
        if stale := self._kept.pop(key, None):
            self.size -= stale.size
        self._kept[key] = shared
        if shared.reply.layouts is not None:
            shared.reply.layouts.may_grow = partial(self._may_grow, key)
        self._count(shared.size)

    def _may_grow(self, key: Key, size: int) -> bool:
        """A reply's layouts count towards it, and leave the cache with it."""
        if (shared := self._kept.get(key)) is not None:
            if shared.size + size > MAX_LAID_OUT:
                return False
            shared.size += size
            self._count(size)
        return True

    def _count(self, size: int) -> None:
        self.size += size
        while self.size > MAX_BYTES:
            self.size -= self._kept.popitem(last=False)[1].size

    def land(self, key: Key, outcome: Shared | Refusal | None) -> None:
        flight = self.flights.pop(key)
        flight.lead()
        flight.outcome.set_result(outcome)


def _size(key: Key, reply: Reply) -> int:
    size = _PER_REPLY + len(reply.body) + sum(map(getsizeof, key[1:]))
    for name, hits in reply.groups.items():
        parts = [part for hit in hits for part in (hit.url, hit.image_url, hit.paper_id) if part]
        for page in (hit.metadata for hit in hits if hit.metadata):
            parts += [page, page.url, page.cached_at, page.source_url, page.error]
        size += _PER_GROUP + len(name) + _PER_HIT * len(hits) + sum(map(getsizeof, parts))
    return size
