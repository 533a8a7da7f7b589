"""One client connection: its requests answered in order, and its deadlines."""

import asyncio
import logging
from dataclasses import dataclass, field
from enum import Enum, auto
from http.client import responses
from time import monotonic
from typing import Final, cast

from proxy.errors import Refusal
from proxy.wire import eager
from proxy.wire.capacity import MAX_BUFFERED, SMALL, Capacity, overloaded
from proxy.wire.messages import Handler, Peer, Request, Response
from proxy.wire.reader import RequestReader
from proxy.wire.shares import Hold
from proxy.wire.turns import SMALL_CALL

log = logging.getLogger(__name__)

_STATUSES: Final = {code: f"{code} {responses.get(code, 'Error')}" for code in range(100, 1000)}
_SWITCHING: Final = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
_PIPELINED: Final = "pipelined"  # Their callers are not known yet, so they take turns as one.

_woken: Final = eager.Batch()


class Phase(Enum):
    HEAD = auto()
    BODY = auto()
    CALL = auto()
    WRITE = auto()
    IDLE = auto()
    LINGER = auto()


# Seconds for a whole phase, so that a trickle of bytes buys no time. A call has its own deadline.
DEADLINES: Final[dict[Phase, float]] = {
    Phase.HEAD: 10,
    Phase.BODY: 30,
    Phase.WRITE: 30,
    Phase.IDLE: 75,
    Phase.LINGER: 2,
}


@dataclass(slots=True)
class Listener:
    """What the connections of one listener have in common."""

    handler: Handler
    capacity: Capacity
    on_loopback: bool
    date: str = ""
    stopping: bool = False
    connections: set["Connection"] = field(default_factory=set)


class Connection(asyncio.Protocol):
    _socket: asyncio.Transport
    _transport: asyncio.Transport  # the socket, or the TLS layer over it

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._peer = Peer("unix", listener.on_loopback)
        self._reader = RequestReader(self._peer)
        self._signal = eager.Signal()
        self._unread = b""
        self._current: Request | None = None
        self._answered = 0
        self._held = 0
        self._hold: Hold | None = None  # of the last large reply, while some of it is unsent
        self._write_paused = self._lingering = False
        self._watched = (Phase.HEAD, 0)
        self.has_begun = False
        self.waited = 0.0  # seconds in the present phase

    def attach(self, socket: asyncio.Transport) -> None:
        """From here on it counts, and its deadlines run."""
        self._socket = self._transport = socket
        if isinstance(name := socket.get_extra_info("peername"), tuple):
            self._peer.address = name[0].removeprefix("::ffff:")
        self._listener.connections.add(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self.has_begun = cast(asyncio.Transport, transport), True
        if self not in self._listener.connections:
            self.attach(self._transport)
        eager.run(self._serve())

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        try:
            self._unread = reader.feed(self._unread + data)
        except Exception:
            log.exception("reading a request failed")
            reader.fail(Refusal("INTERNAL_ERROR", "The proxy failed; see its log", rule="http"))
        if self._unread:
            self._transport.pause_reading()
        if len(data) > SMALL or reader.body or self._unread:
            self._count_buffers()
            if self._held > SMALL and self._listener.capacity.buffered > MAX_BUFFERED:
                reader.fail(overloaded())
                self._unread = b""
                self._count_buffers()
        self._signal.wake(_woken)

    def eof_received(self) -> bool:
        """A half-close may still want its replies. TLS cannot stay half open."""
        self._peer.gone, self._peer.half_closed_at = True, monotonic()
        self._reader.stop()
        self._signal.wake(_woken)
        return not self._lingering and self._transport.can_write_eof()

    def connection_lost(self, exc: Exception | None) -> None:
        self._peer.gone, self._peer.half_closed_at = True, 0.0
        self._write_paused = False
        self._unread = b""
        self._reader.close()
        self._listener.connections.discard(self)
        self._count_buffers()
        self._signal.wake(_woken)

    def pause_writing(self) -> None:
        self._write_paused = True
        self._count_buffers()

    def resume_writing(self) -> None:
        self._write_paused = False
        self._count_buffers()
        self._signal.wake(_woken)

    @property
    def phase(self) -> Phase:
        if self._current is not None:
            return Phase.CALL
        if self._unsent():
            return Phase.WRITE
        if self._lingering:
            return Phase.LINGER
        if self._reader.partial is not None:
            return Phase.BODY
        return Phase.HEAD if self._reader.in_head or not self._answered else Phase.IDLE

    def watch(self, elapsed: float) -> None:
        """Called on a shared beat, which spares every request a timer of its own."""
        phase = self.phase
        # Nothing tells us when the last bytes of a reply have left.
        if self._held or self._hold is not None or phase is Phase.WRITE:
            self._count_buffers()
        if (phase, self._answered) != self._watched:
            self._watched, self.waited = (phase, self._answered), 0.0
        elif phase is not Phase.CALL:
            self.waited += elapsed
            if self.waited >= DEADLINES[phase]:
                self.abort()

    def abort(self) -> None:
        self._listener.connections.discard(self)
        self._transport.abort()

    async def _serve(self) -> None:
        reader, capacity, handler = self._reader, self._listener.capacity, self._listener.handler
        while reader.open or reader.ready:
            if self._write_paused or not reader.ready:
                if not ((self._unread or reader.owes_continue) and self._ask_for_more()):
                    await self._signal
                continue
            request = self._current = reader.ready.popleft()
            if capacity.calls >= capacity.max_calls or capacity.buffered > MAX_BUFFERED:
                self._relieve(request)
            capacity.calls += 1
            try:
                response = await handler(request)
                await eager.end_call()
                self._write(request, response)
            except eager.FAULTS:
                log.exception("answering a request failed")
                self.abort()
            capacity.calls -= 1
            self._current = None
            self._answered += 1
            if request.hold is not None:
                if self._hold is not None:
                    self._hold.keep_unsent(0)
                self._hold = request.hold
            if self._held or self._hold is not None:
                self._count_buffers()
            request = response = None  # type: ignore[assignment]  # an idle connection holds no body
            if reader.ready:  # Pipelined calls that never wait would keep the loop to themselves.
                await capacity.turns.take(_PIPELINED, SMALL_CALL)
        self._finish()

    def _relieve(self, request: Request) -> None:
        """Full buffers are no reason to refuse a small request. Those who fill them must go."""
        capacity, connections = self._listener.capacity, self._listener.connections
        is_too_large = len(request.body) > SMALL and capacity.buffered > MAX_BUFFERED
        if is_too_large or capacity.calls >= capacity.max_calls + capacity.spare_calls:
            request.fault = request.fault or overloaded()
        if capacity.buffered > MAX_BUFFERED * 5 // 4:
            stuck = [each for each in connections if each._holds_backlog()]
            for each in sorted(stuck, key=lambda each: -each._held):
                if capacity.buffered > MAX_BUFFERED:
                    each.abort()
                    each._count_buffers()

    def _holds_backlog(self) -> bool:
        """The body of its present call is no backlog: that counts towards its caller's share."""
        return self._held > (len(self._current.body) if self._current is not None else 0)

    def _ask_for_more(self) -> bool:
        """Returns whether there was more at hand."""
        if self._write_paused or self._transport.is_closing():
            return False
        if self._unread:
            self._transport.resume_reading()
            self.data_received(b"")
            return True
        self._reader.owes_continue = False
        self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return False

    def _write(self, request: Request, response: Response) -> None:
        transport, body = self._transport, response.body
        keep_alive = request.keep_alive and not self._listener.stopping
        if not keep_alive or transport.is_closing():
            self._reader.stop()
            self._reader.ready.clear()
            if transport.is_closing():
                return
            if response.status == 101:  # Its body is the first bytes of the other protocol.
                transport.write(f"{_SWITCHING}{response.headers}\r\n".encode() + body)
                return
        head = (
            f"HTTP/1.1 {_STATUSES[response.status]}\r\n"
            f"Connection: {'keep-alive' if keep_alive else 'close'}\r\n"
            f"Content-Type: {response.content_type}\r\nDate: {self._listener.date}\r\n"
            f"Content-Length: {response.size}\r\n{response.headers}\r\n"
        ).encode()
        if request.method == b"HEAD":
            transport.write(head)
        elif len(body) <= SMALL and not response.pieces:
            transport.write(head + body)
        else:
            transport.writelines((head, body, *response.pieces))

    def _finish(self) -> None:
        """Closing with input unread sends a reset, which can wipe out our reply. So linger."""
        self._lingering = True
        self._unread = b""
        if self._transport.is_closing():
            return
        self._transport.resume_reading()
        if self._transport.can_write_eof() and not self._peer.gone:
            self._transport.write_eof()
        else:
            self._transport.close()  # TLS says so, and discards input until the peer agrees

    def _unsent(self) -> int:
        above = 0 if self._transport is self._socket else self._transport.get_write_buffer_size()
        return above + self._socket.get_write_buffer_size()

    def _count_buffers(self) -> None:
        held, unsent = len(self._current.body) if self._current is not None else 0, 0
        if self in self._listener.connections:
            held += len(self._unread) + len(self._reader.body)
            held += sum(request.size for request in self._reader.ready)
            unsent = self._unsent()
        if self._hold is None:
            held += unsent
        else:
            # The whole reply stays in memory until its last byte has left.
            self._hold.keep_unsent(max(unsent, self._hold.size) if unsent else 0)
            self._hold = self._hold if unsent else None
        self._listener.capacity.buffered += held - self._held
        self._held = held
