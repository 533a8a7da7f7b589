"""Bytes in, whole requests out. It adds the checks and limits that httptools leaves to us."""

from collections import deque
from typing import Any, Final

import httptools

from proxy.errors import Refusal
from proxy.wire.messages import MAX_BODY, MAX_HEAD, REPEAT, Peer, Request

MAX_HEADERS: Final = 128
MAX_PIPELINED: Final = 4
_PIECE: Final = 1 << 10  # The parser cannot be stopped, and this much holds only a few requests.

_UNUSUAL: Final = frozenset((b"transfer-encoding", b"upgrade", b"expect", b"content-encoding"))
# Looking a usual name up is quicker than lowering it.
_USUAL: Final = b"Accept Accept-Encoding Authorization Content-Length Content-Type Host User-Agent"
_LOWERED: Final = {name: name.lower() for name in _USUAL.split() + _USUAL.lower().split()}
_NO_PARSER: Final = httptools.HttpRequestParser(None)
_SLASH: Final = ord("/")
_SPACE: Final = ord(" ")


class RequestReader:
    def __init__(self, peer: Peer) -> None:
        self.ready: deque[Request] = deque()
        self.partial: Request | None = None  # its head is read, its body is not
        self.body: bytes | bytearray = b""  # of that request, so far
        self.open = True  # false once no further request will be read
        self.owes_continue = False
        self._peer = peer
        self._parser = httptools.HttpRequestParser(self)
        self._target = b""
        self._headers: dict[bytes, bytes] = {}
        self._head_size = 0
        self._replay = b""

    @property
    def in_head(self) -> bool:
        return bool(self._head_size or self._target)

    def feed(self, data: bytes) -> bytes:
        """Read what fits the queue of requests, and return the rest."""
        while data and self.open:
            if len(self.ready) >= MAX_PIPELINED:
                return data
            # The parser buffers an unfinished line in silence, so it gets one head's worth at most.
            room = MAX_HEAD - self._head_size
            if len(data) > 2 * _PIECE and self.partial is None:
                room = min(room, _PIECE)
            piece, data = data[:room], data[room:]
            self._head_size += len(piece)
            try:
                self._parser.feed_data(piece)
            except httptools.HttpParserUpgrade as upgrade:
                self._parser = httptools.HttpRequestParser(self)
                data, self._replay = self._replay + piece[upgrade.args[0] :] + data, b""
            except httptools.HttpParserCallbackError as stopped:
                if not isinstance(stopped.__context__, Refusal):
                    raise
                self.fail(stopped.__context__)
            except httptools.HttpParserInvalidURLError:
                self.fail(_bad("The URL is not valid; percent-encode all but plain ASCII"))
            except httptools.HttpParserError as error:
                self.fail(_bad(f"The request is not valid HTTP/1.1: {error}"))
            if self._head_size >= MAX_HEAD:
                self.fail(self._head_too_large())
        return b""

    def fail(self, fault: Refusal) -> None:
        """Queue the fault behind the requests already read, and read no more."""
        if self.open:
            request = self.partial or Request(self._peer, b"", self._target, {})
            request.fault, request.keep_alive = fault, False
            self.ready.append(request)
            self.stop()

    def stop(self) -> None:
        self.open = self.owes_continue = False
        self.partial, self.body = None, b""

    def close(self) -> None:
        """The connection is gone. With its parser, the reader is a cycle that stays in memory."""
        self.stop()
        self.ready.clear()
        self._parser = _NO_PARSER

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        name = _LOWERED.get(name) or name.lower()
        if value and value[-1] <= _SPACE:
            value = value.rstrip()
        earlier = self._headers.get(name)
        self._headers[name] = value if earlier is None else earlier + REPEAT + value

    def on_headers_complete(self) -> None:
        parser, headers = self._parser, self._headers
        request = Request(
            self._peer, parser.get_method(), self._target, headers, parser.should_keep_alive()
        )
        self.partial, self._headers, self._target, self._head_size = request, {}, b"", 0
        # Asking for the version is slow, and only HTTP/1.1 keeps a connection alive unasked.
        has_asked = b"connection" in headers or b"proxy-connection" in headers
        version = "1.1" if request.keep_alive and not has_asked else parser.get_http_version()
        if version != "1.1":
            if version != "1.0":
                raise _bad("Only HTTP/1.1 and HTTP/1.0 are served", 505)
            headers.setdefault(b"host", b"")
        if REPEAT in headers.get(b"host", REPEAT):
            raise _bad("Send exactly one Host header")
        if len(headers) > MAX_HEADERS:
            raise _too_large(f"The request has more than {MAX_HEADERS} headers", 431)
        length = headers.get(b"content-length", b"")
        if len(length) > 5 and int(length.lstrip(b"0") or 0) > MAX_BODY:
            raise _body_too_large()
        if request.method == b"CONNECT":
            raise _bad("CONNECT is not served: this is no forward proxy")
        if request.target[0] != _SLASH:
            request.target = _origin_form(request)
        if not _UNUSUAL.isdisjoint(headers):
            self._read_unusual(request, version)

    def on_body(self, piece: bytes) -> None:
        self._head_size = 0
        if isinstance(self.body, bytearray):
            self.body += piece
        else:  # Nearly every body is one piece, which is not copied.
            self.body = bytearray(self.body + piece) if self.body else piece
        if len(self.body) > MAX_BODY:
            raise _body_too_large()

    def on_message_complete(self) -> None:
        request, self.partial = self.partial, None
        self._head_size = 0
        if self._headers:
            self._headers = {}  # trailers, which must not pass for the next request's headers
        if request is not None and self.open:
            body, self.body = self.body, b""
            request.body = body if isinstance(body, bytes) else bytes(body)
            self.ready.append(request)
            self.open = request.keep_alive
            self.owes_continue = False

    def _read_unusual(self, request: Request, version: str) -> None:
        headers = request.headers
        if (coding := headers.get(b"transfer-encoding")) is not None:
            if version == "1.0":
                raise _bad("HTTP/1.0 has no Transfer-Encoding")
            if coding.lower() != b"chunked":
                raise _bad("The only Transfer-Encoding served is chunked", 501)
        if headers.get(b"content-encoding", b"").lower() not in (b"", b"identity"):
            raise _bad("A compressed body is not read; send it without Content-Encoding")
        if self._parser.should_upgrade():
            # httptools is about to skip the body. A new parser reads the head again, less Upgrade.
            del headers[b"upgrade"]
            lines = [b"%b %b HTTP/%b" % (request.method, request.target, version.encode())]
            for name, values in headers.items():
                lines += [name + b":" + value for value in values.split(REPEAT)]
            self.partial, self._replay = None, b"\r\n".join(lines) + b"\r\n\r\n"
        elif version == "1.1":
            self.owes_continue = headers.get(b"expect", b"").lower() == b"100-continue"

    def _head_too_large(self) -> Refusal:
        if len(self._target) > MAX_HEAD // 2:
            return _too_large(f"The URL does not fit a request head of {MAX_HEAD >> 10} KiB", 414)
        return _too_large(f"The request's headers are larger than {MAX_HEAD >> 10} KiB", 431)


def _origin_form(request: Request) -> bytes:
    """An absolute target also names the host, in place of Host (RFC 9112, 3.2.2)."""
    try:
        url: Any = httptools.parse_url(request.target)  # Its stub omits that a part can be None.
    except httptools.HttpParserInvalidURLError:
        raise _bad("The request's target must be a path") from None
    if not url.host:
        raise _bad("The request's target must be a path")
    request.headers[b"host"] = request.target.split(b"/")[2].partition(b"?")[0]
    return b"%b?%b" % (url.path or b"/", url.query) if url.query else url.path or b"/"


def _bad(message: str, status: int = 400) -> Refusal:
    return Refusal("BAD_REQUEST", message, status=status, rule="http")


def _too_large(message: str, status: int) -> Refusal:
    return Refusal("TOO_LARGE", message, status=status, rule="http")


def _body_too_large() -> Refusal:
    return _too_large(f"The body is larger than {MAX_BODY >> 10} KiB", 413)
