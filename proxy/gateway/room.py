"""Keeping one caller from taking the process: its calls at once, its memory and its time."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Final

from proxy.errors import Refusal
from proxy.gateway.call import Call
from proxy.wire.capacity import SMALL, Capacity, overloaded
from proxy.wire.link_errors import TooLarge
from proxy.wire.messages import Request
from proxy.wire.shares import Need
from proxy.wire.turns import SMALL_CALL

LARGE_BODY: Final = 2 << 10
# Parsing a body of this size can take longer than asking a store about its caller's rates.
HUGE_BODY: Final = 16 << 10
HUGE_REPLY: Final = 1 << 20  # Each step with such a reply takes a turn of its own.
MAX_OBJECTS: Final = 400_000  # in a reply: twice the links of the largest map
MAX_WAIT: Final = 10.0  # seconds, for a body. A reply is paid for, so it waits without limit.
MAX_WAITING: Final = 40 << 20  # bytes of one caller's bodies
_FEW_VALUES: Final = 64  # In a crowd, even a short body counts if it has more.

# What the dearest input of each size takes, as measured, and rounded up.
_BYTES_PER_VALUE: Final = 48  # of a body, once it is parsed
_BYTES_PER_HIT: Final = 400
_COPIES: Final = 3  # of a body or a reply, as bytes and as text
_COPIES_AS_RESULT: Final = 8  # A tool's result holds its reply twice, once indented and escaped.
_SECONDS_PER_BODY_BYTE: Final = 5e-7
_SECONDS_PER_HELD_BYTE: Final = 2e-9


class Room:
    def __init__(self, capacity: Capacity) -> None:
        self.capacity, self._shares, self._turns = capacity, capacity.shares, capacity.turns
        self._waiting: Counter[str] = Counter()

    async def in_crowd(self, call: Call) -> None:
        """Raises a `Refusal` if every call is taken, and this caller has had its spare ones."""
        if self.capacity.calls > self.capacity.max_calls:
            self._take_spare_call(call)
        request = call.request
        if len(request.body) > LARGE_BODY:
            return  # It is about to wait for room and a turn in any case.
        if request.size > SMALL or _values_in(request.body) > _FEW_VALUES:
            await self.for_body(call)
        else:
            await self._turns.take(call.caller.id, SMALL_CALL)

    def _take_spare_call(self, call: Call) -> None:
        """When all calls are taken, a few more are let in from each caller."""
        taken = self._shares.spare_calls.get(call.caller.id, 0)
        if taken >= self.capacity.spare_calls // 8:
            raise overloaded()
        self._shares.spare_calls[call.caller.id] = taken + 1
        call.hold(self._shares).is_spare = True

    async def for_body(self, call: Call) -> None:
        """Raises a `Refusal` if the caller's other calls leave no room for it."""
        body = call.request.body
        with self._waiting_with_body(call):
            hold = call.hold(self._shares)
            size = call.request.size + (_COPIES - 1) * len(body)
            size += _BYTES_PER_VALUE * _values_in(body)
            if (granted := hold.grow(size, Need.BODY)) is not None:
                timer = asyncio.get_running_loop().call_later(MAX_WAIT, hold.stop_waiting)
                is_granted = await granted
                timer.cancel()
                if not is_granted:
                    raise _over_share()
            await self._turns.take(call.caller.id, SMALL_CALL + len(body) * _SECONDS_PER_BODY_BYTE)

    async def to_skim(self, call: Call) -> None:
        """Wait for a turn to skim a body. That builds almost nothing, so it needs no room."""
        with self._waiting_with_body(call):
            await self.take_turn(call, len(call.request.body))

    @contextmanager
    def _waiting_with_body(self, call: Call) -> Iterator[None]:
        size, caller, began = call.request.size, call.caller.id, monotonic()
        if self._waiting[caller] + size > MAX_WAITING:
            raise _over_share()
        self._waiting[caller] += size
        try:
            yield
        finally:
            self._waiting[caller] -= size
            if not self._waiting[caller]:
                del self._waiting[caller]
            call.entry.wait_us += int((monotonic() - began) * 1e6)

    async def to_decode(self, call: Call, body: bytes) -> None:
        """Wait for a turn. Raises `TooLarge` for too many objects, as each takes memory."""
        await self.take_turn(call, len(body))
        # Inside a text a quote is escaped, so the first count alone can be of a page's own braces.
        if _has_too_many(body, b"{") and _has_too_many(body, b'{"', b"{},"):
            raise TooLarge(f"sent a reply with more than {MAX_OBJECTS:,} objects")

    async def take_turn(self, call: Call, length: int) -> None:
        await self._turns.take(call.caller.id, _COPIES * length * _SECONDS_PER_HELD_BYTE)

    async def for_reply(
        self, call: Call, length: int, hits: int, *, stays_bytes: bool = False
    ) -> None:
        """`stays_bytes` says that no page will be decoded, which makes its turn far shorter."""
        is_tool, began = call.entry.tool is not None, monotonic()
        copies = _COPIES_AS_RESULT if is_tool and not stays_bytes else _COPIES
        size, hold = copies * length + _BYTES_PER_HIT * hits, call.hold(self._shares)
        # What the call holds already counts, since it is for this reply or for finished work.
        if size > hold.size and (granted := hold.grow(size - hold.size, Need.REPLY)) is not None:
            await granted
        passed_on = (length if is_tool else length // 2) + _BYTES_PER_HIT * hits
        worked = passed_on if stays_bytes else size
        await self._turns.take(call.caller.id, worked * _SECONDS_PER_HELD_BYTE)
        call.entry.wait_us += int((monotonic() - began) * 1e6)

    async def for_shadow(self, request: Request, call: Call | None) -> None:
        """A shadow may parse the body again under each policy, and sift the reply again."""
        hits = call.results.reply.hits if call and call.results else 0
        seconds = 2 * len(request.body) * _SECONDS_PER_BODY_BYTE
        seconds += _BYTES_PER_HIT * hits * _SECONDS_PER_HELD_BYTE
        await self._turns.take(call.caller.id if call else request.peer.address, seconds)


def _has_too_many(body: bytes, *openings: bytes) -> bool:
    """It stops once it knows, since counting millions would hold up every other call."""
    count = 0
    for start in range(0, len(body), HUGE_REPLY):
        for each in openings:
            count += body.count(each, start, start + HUGE_REPLY + len(each) - 1)
        if count > MAX_OBJECTS:
            return True
    return False


def _values_in(body: bytes) -> int:
    return body.count(b",") + body.count(b"{") + body.count(b"[")


def _over_share() -> Refusal:
    message = (
        "This caller's large calls hold all of its share of the proxy's memory;"
        " send fewer at once, or smaller ones"
    )
    return Refusal("RATE_LIMITED", message, rule="memory", retry_after=1)
