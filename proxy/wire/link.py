"""One connection to an upstream, carrying one exchange at a time."""

import asyncio
import re
from collections.abc import Callable
from time import monotonic
from typing import Any, Final, cast, final

import httptools

from proxy.wire.capacity import CROWD, LARGE_REPLY, MAX_BUFFERED, SMALL, Capacity
from proxy.wire.eager import Batch, Signal
from proxy.wire.link_errors import Dropped, Late, LinkError, NoRoom, TooLarge
from proxy.wire.reply_head import ReplyHead
from proxy.wire.shares import Hold, Need, Shares

MAX_REPLY: Final = 64 << 20
MAX_REPLY_HEAD: Final = 64 << 10  # informational replies included
MAX_FRAMING: Final = 1 << 20
MAX_PIECES: Final = 1 << 16  # each costs 80 bytes to join, however small it is
MAX_IDLE: Final = 30.0
MAX_AGE: Final = 300.0  # so that a change of address is noticed

MAX_KEPT_TLS: Final = CROWD  # links, beyond which one over TLS is closed after a long reply
MAX_UNCOVERED: Final = LARGE_REPLY + (256 << 10)  # and the read that passes it

Holder = Callable[[Shares], Hold]

_answered: Final = Batch()
# A link and its parser make a cycle, which would keep a closed link's TLS buffers in memory.
_NO_PARSER: Final = httptools.HttpResponseParser(None)


@final
class Answer:
    __slots__ = ("body", "retry_after", "status")

    def __init__(self, status: int, body: bytes, retry_after: str | None = None) -> None:
        self.status = status
        self.body = body
        self.retry_after = retry_after


@final
class Link(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, capacity: Capacity) -> None:
        self.done = Signal()
        self.outcome: Answer | LinkError | None = None
        self.alive = True
        self.busy = False
        self.deadline = monotonic() + MAX_IDLE  # of the exchange, or of the idle time after it
        self._retire_at = monotonic() + MAX_AGE
        self._idle_time: float | None = None
        self._capacity = capacity
        self._received = 0  # bytes of an unfinished reply
        self._holder: Holder | None = None
        self._covered = 0  # bytes of the reply for which its caller's share has room
        self._paused: Hold | None = None
        self._is_held_back = False
        self._intake = capacity.shares.intake
        self._head = ReplyHead()
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append  # With a built-in method, the parser stays in C.
        self._parser = httptools.HttpResponseParser(self)

    def send(self, message: bytes, deadline: float, holder: Holder | None = None) -> None:
        """Start an exchange. `done` wakes once `outcome` is set."""
        self.busy, self.deadline, self._holder = True, deadline, holder
        self._transport.write(message)
        if self._intake.held_back:
            for caller, links in self._intake.held_back.items():
                if self.hold_back(caller):
                    links.append(self)

    def hold_back(self, caller: str) -> bool:
        if self._holder is None or self._is_held_back or self._received > SMALL:
            return False
        hold = self._holder(self._capacity.shares)
        if hold.caller != caller or hold.is_awaited or not self.can_send():
            return False
        self._is_held_back = True
        self._transport.pause_reading()
        self._limit_tls_buffer(0)
        return True

    def go_on(self) -> None:
        if self._is_held_back and self.can_send():
            self._is_held_back = False
            self._limit_tls_buffer(None)
            self._transport.resume_reading()

    def can_send(self) -> bool:
        return self.alive and not self._transport.is_closing()

    def close(self) -> None:
        self.alive = False
        self._transport.abort()  # a polite close of TLS can take 30 s

    def expire(self) -> None:
        if self._paused is not None or self._is_held_back:
            self._fail(
                NoRoom("was not heard: this caller's share of the proxy's memory stayed full")
            )
        else:
            self._fail(Late("did not answer in time"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._intake.links.add(self)

    def data_received(self, data: bytes) -> None:
        if not self.busy:
            return self.close()
        if not self._pieces:
            self._head.feed(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            if self.outcome is None:
                return self._fail(LinkError("sent something that is not an HTTP reply"))
            self.alive = False
        if self.outcome is None:
            return self._count(len(data))
        if len(data) > SMALL or self._received > SMALL:
            self._end_long_reply(len(data))
        # Reuse needs a request that went out whole, and exactly one reply.
        now = monotonic()
        if not self.alive or now > self._retire_at or self._transport.get_write_buffer_size():
            self.close()
        if self._idle_time is None:
            hint = re.search(r"timeout=(\d{1,5})", self._head.get(b"keep-alive"))
            self._idle_time = min(MAX_IDLE, int(hint[1]) - 1) if hint else MAX_IDLE
        self.deadline = now + self._idle_time
        # A large reply is in the processor's cache now, and the rest of a batch would push it out.
        return self._finish(at_once=self._received + len(data) > LARGE_REPLY)

    def connection_lost(self, exc: Exception | None) -> None:
        self.alive = False
        self._intake.links.discard(self)
        if self.busy:
            self._end_with_connection(exc)
        self._parser = _NO_PARSER

    def _end_with_connection(self, exc: Exception | None) -> None:
        if not self._received:
            self._fail(Dropped())
        elif exc or self._head.get(b"content-length") or self._head.get(b"transfer-encoding"):
            self._fail(LinkError("broke off its reply"))
        else:
            self.on_message_complete()  # a body with no length ends with the connection
            self.outcome = self.outcome or LinkError("broke off its reply")
            self._finish()

    def on_message_begin(self) -> None:
        if self.outcome is not None:
            self.alive = False

    def on_message_complete(self) -> None:
        status = self._parser.get_status_code()
        if status == 101 and self.outcome is None:
            self.outcome, self.alive = LinkError("switched to another protocol"), False
        elif status >= 200 and self.outcome is None:
            body = b"".join(self._pieces)
            retry_after = None if status == 200 else self._head.get(b"retry-after") or None
            self.outcome = Answer(status, body, retry_after) if len(body) <= MAX_REPLY else _huge()
            if not self._parser.should_keep_alive():
                self.alive = False
        self._pieces.clear()

    def _count(self, size: int) -> None:
        self._received += size
        self._capacity.buffered += 0 if self._holder else size
        if self._received > MAX_REPLY + MAX_FRAMING or self._stated() > MAX_REPLY:
            self._fail(_huge())
        elif self._received > MAX_REPLY_HEAD and not self._pieces:
            self._fail(LinkError("sent headers without end"))
        elif self._holder is None and self._capacity.buffered > 2 * MAX_BUFFERED:
            self._fail(NoRoom("sent more than the proxy can hold at once"))
        else:
            if len(self._pieces) > MAX_PIECES:
                self._pieces[:] = [b"".join(self._pieces)]
            if self._received > SMALL and not self._covered:
                self._note_early(min(MAX_UNCOVERED, self._stated() or MAX_UNCOVERED))
            if (
                self._received > max(LARGE_REPLY, self._covered)
                and self._holder
                and not self._paused
            ):
                self._cover(self._holder(self._capacity.shares))

    def _end_long_reply(self, last_read: int) -> None:
        if not self._received:
            self._note_early(last_read)
        # A TLS layer keeps its buffers as large as they ever were. Thousands of them must not.
        if len(self._intake.links) > MAX_KEPT_TLS and self._is_tls():
            self.alive = False

    def _is_tls(self) -> bool:
        return self._transport.get_extra_info("sslcontext") is not None

    def _note_early(self, size: int) -> None:
        if self._holder is not None and self._capacity.calls > CROWD:
            hold = self._holder(self._capacity.shares)
            self._intake.note(hold.caller, hold, size)

    def _limit_tls_buffer(self, most: int | None) -> None:
        """A paused TLS layer goes on reading its socket, until it holds this much."""
        if self._is_tls():
            cast(Any, self._transport).set_read_buffer_limits(most)

    def _stated(self) -> int:
        """The reply's Content-Length, or 0."""
        length = self._head.get(b"content-length")
        return int(min(float(length), MAX_REPLY + 1)) if length.isdecimal() else 0

    def _cover(self, hold: Hold) -> None:
        """The rest of the reply stays with the upstream until there is room for it."""
        stated = self._stated()
        expected = max(
            stated + MAX_REPLY_HEAD, 2 * self._received if not stated else self._received
        )
        more, self._covered = expected - self._covered, expected
        if (granted := hold.grow(2 * more, Need.ARRIVING)) is not None:  # in pieces, and joined
            self._paused = hold
            self._transport.pause_reading()
            granted.add_done_callback(self._resume)

    def _resume(self, granted: "asyncio.Future[bool]") -> None:
        if granted.result() and self._paused is not None:
            self._paused = None
            self._transport.resume_reading()

    def _fail(self, error: LinkError) -> None:
        self.close()
        if self.busy:
            self.outcome = error
            self._pieces.clear()
            self._finish()

    def _finish(self, *, at_once: bool = False) -> None:
        if self._received:
            self._capacity.buffered -= 0 if self._holder else self._received
            self._received = self._covered = 0
            if self._paused is not None:
                self._paused.stop_waiting()
                self._paused = None
                self.close()  # It is not reading.
        self._head.clear()
        self.busy, self._holder = False, None
        if at_once:
            self.done.wake_now()
        else:
            self.done.wake(_answered)


def _huge() -> LinkError:
    return TooLarge(f"sent a reply larger than {MAX_REPLY >> 20} MiB")
