"""A request as the server read it, and a response for it to write."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Final, final
from urllib.parse import parse_qsl

from proxy.errors import Refusal
from proxy.wire.shares import Hold

MAX_HEAD: Final = 32 << 10
MAX_BODY: Final = 256 << 10

# Joins the values of a repeated header. No value can hold it.
REPEAT: Final = b"\n"

JSON: Final = "application/json; charset=utf-8"
TEXT: Final = "text/plain; charset=utf-8"


@final
class Peer:
    """The other end of a connection."""

    def __init__(self, address: str, on_loopback: bool = False) -> None:
        self.address = address
        self.on_loopback = on_loopback  # the listener's binding, not the peer's address
        self.local_host: bytes | None = None  # its last Host that was found to name this machine
        self.gone = False
        self.half_closed_at = 0.0  # set while it has only stopped sending, and may still be reading


@final
class Request:
    __slots__ = ("body", "fault", "headers", "hold", "keep_alive", "method", "peer", "target")

    def __init__(
        self,
        peer: Peer,
        method: bytes,
        target: bytes,
        headers: dict[bytes, bytes],
        keep_alive: bool = False,
        body: bytes = b"",
    ) -> None:
        self.peer = peer
        self.method = method
        self.target = target
        self.headers = headers  # names in lower case
        self.keep_alive = keep_alive
        self.body = body
        self.fault: Refusal | None = None  # why the server could not take it
        self.hold: Hold | None = None  # of a large call. Whoever writes its reply lets go of it.

    @property
    def size(self) -> int:
        """With the objects that hold its parts."""
        parts = (self.target, self.body, *self.headers, *self.headers.values())
        return sum(map(len, parts)) + 64 * len(parts)

    @property
    def path(self) -> bytes:
        return self.target.partition(b"?")[0]

    def parameters(self) -> dict[str, str | list[str]]:
        """The query string. A repeated name gives a list."""
        try:
            pairs = parse_qsl(self.target.partition(b"?")[2].decode(), True, errors="strict")
        except UnicodeDecodeError:
            raise Refusal("BAD_REQUEST", "The query string is not UTF-8", rule="http") from None
        found: dict[str, list[str]] = {}
        for name, value in pairs:
            found.setdefault(name, []).append(value)
        return {name: values if values[1:] else values[0] for name, values in found.items()}


@final
class Response:
    __slots__ = ("body", "content_type", "headers", "pieces", "status")

    def __init__(
        self, status: int, body: bytes = b"", headers: str = "", content_type: str = JSON
    ) -> None:
        self.status = status
        self.body = body
        self.headers = headers  # whole lines, each ending in CRLF, and never a caller's text
        self.content_type = content_type
        # The rest of a large body, which is sent without being joined. Responses may share a piece.
        self.pieces: Sequence[bytes | memoryview] = ()

    @property
    def size(self) -> int:
        return len(self.body) + sum(map(len, self.pieces)) if self.pieces else len(self.body)

    def whole_body(self) -> bytes:
        return b"".join([self.body, *self.pieces])


Handler = Callable[[Request], Awaitable[Response]]
