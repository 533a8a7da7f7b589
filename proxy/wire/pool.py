"""Keep-alive connections to one upstream."""

import asyncio
import math
from collections.abc import Callable
from time import monotonic
from typing import Final

from proxy.wire.capacity import Capacity
from proxy.wire.dialer import Dialer
from proxy.wire.eager import in_step
from proxy.wire.link import Answer, Holder, Link
from proxy.wire.link_errors import Dropped, Stale, Unreachable, Unwanted

BEAT: Final = 0.05


class Pool:
    def __init__(self, dialer: Dialer, capacity: Capacity) -> None:
        self._dialer = dialer
        self._capacity = capacity
        self._links: set[Link] = set()
        self._idle: list[Link] = []  # newest last: the least likely to have been closed

    async def send(
        self,
        message: bytes,
        deadline: float,
        on_new_link: bool,
        is_wanted: Callable[[], bool],
        holder: Holder | None = None,
    ) -> Answer:
        """Make one exchange, or raise a `LinkError`. Await it from an eager coroutine."""
        await in_step()
        idle = self._idle
        while idle and not idle[-1].can_send():
            idle.pop()
        is_reused = bool(idle) and not on_new_link
        link = idle.pop() if is_reused else await self._connect(deadline, is_wanted)
        link.send(message, deadline, holder)
        await link.done
        outcome, link.outcome = link.outcome, None
        if isinstance(outcome, Answer):
            if link.alive:
                idle.append(link)
            return outcome
        assert outcome is not None
        raise Stale() if is_reused and isinstance(outcome, Dropped) else outcome

    async def _connect(self, deadline: float, is_wanted: Callable[[], bool]) -> Link:
        link = await self._capacity.unless_closed(self._open(deadline))
        if link is None or not is_wanted():
            self._idle += [link] if link else []
            raise Unwanted
        if not link.can_send():
            raise Unreachable("closed the connection at once")
        return link

    async def _open(self, deadline: float) -> Link:
        link = Link(self._capacity)
        await self._dialer.connect(link, deadline - monotonic())
        if not self._links:
            asyncio.get_running_loop().call_later(BEAT, self._watch)
        self._links.add(link)
        return link

    def _watch(self) -> None:
        """One beat serves every deadline. It stops with the last link, so a pool needs no close."""
        now = math.inf if self._capacity.is_closed else monotonic()
        for link in [link for link in self._links if link.deadline <= now]:
            link.expire()
        self._links = {link for link in self._links if link.alive or link.busy}
        self._idle[:] = [link for link in self._idle if link.alive]
        if self._links:
            asyncio.get_running_loop().call_later(BEAT, self._watch)
