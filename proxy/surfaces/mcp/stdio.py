"""One MCP route over standard input and output. Each line is served like an HTTP request."""

import asyncio
import os
import queue
import select
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from proxy import jsontext
from proxy.errors import Refusal
from proxy.surfaces.mcp import jsonrpc
from proxy.wire import eager
from proxy.wire.messages import MAX_BODY, Handler, Peer, Request, Response

MAX_IN_FLIGHT = 64


class Bridge:
    """Threads read and write: either end may be a file, and neither may block the event loop."""

    def __init__(self, handler: Handler, path: str, credential: str) -> None:
        self._handler = handler
        self._target = quote(path).encode()
        self._headers = {b"host": b"localhost", b"x-api-key": os.fsencode(credential)}
        self._loop = asyncio.get_running_loop()
        self._room = threading.Semaphore(MAX_IN_FLIGHT)
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()  # one for each line taken
        self._peers: dict[int | str, Peer] = {}
        self._in_flight = 0
        self._is_closing = False
        self._done = asyncio.Event()

    async def run(self) -> None:
        """Return once it is closed and every line that it took has its answer."""
        for work in (self._read, self._write):
            threading.Thread(target=work, daemon=True).start()
        await self._done.wait()

    def close(self) -> None:
        """Take no more lines."""
        self._is_closing = True
        if not self._in_flight:
            self._done.set()

    def _read(self) -> None:
        with suppress(RuntimeError):  # the event loop has ended first
            with suppress(OSError):
                for line in _lines():
                    self._room.acquire()
                    self._loop.call_soon_threadsafe(self._take, line)
            self._loop.call_soon_threadsafe(self.close)

    def _write(self) -> None:
        with suppress(RuntimeError):
            while True:
                rest = memoryview(self._answers.get())
                try:
                    while rest:
                        select.select([], [1], [])  # the client may have made it non-blocking
                        rest = rest[os.write(1, rest) :]
                except OSError:  # The client has gone, so no more credits should be spent.
                    self._loop.call_soon_threadsafe(self.close)
                self._loop.call_soon_threadsafe(self._finish)

    def _take(self, line: bytes) -> None:
        if not self._is_closing:
            self._in_flight += 1
            eager.run(self._serve(line))

    def _finish(self) -> None:
        self._in_flight -= 1
        self._room.release()
        if self._is_closing:
            self.close()

    async def _serve(self, line: bytes) -> None:
        answer = b""
        try:
            answer = await self._answer(line)
        finally:
            # A reply holds Firecrawl's own JSON, which may be spread over lines.
            self._answers.put(answer and answer.translate(None, b"\r\n") + b"\n")

    async def _answer(self, line: bytes) -> bytes:
        request = Request(Peer("stdio"), b"POST", self._target, dict(self._headers), body=line)
        message = None
        if len(line) > MAX_BODY:
            too_large = f"The message is larger than {MAX_BODY >> 10} KiB"
            request.fault = Refusal("TOO_LARGE", too_large, rule="http")
        else:
            with suppress(Refusal):  # the handler will find the same, and say so
                message = jsontext.decode(line)
        if type(message) is dict:
            self._note(message, request)
            if not jsonrpc.wants_answer(message):
                await self._handle(request)
                return b""
        if (id_ := jsonrpc.id_of(message)) is None:
            return _body(await self._handle(request), None)
        self._peers[id_] = request.peer
        try:
            response = await self._handle(request)
        finally:
            self._peers.pop(id_, None)
        return b"" if request.peer.gone else _body(response, id_)

    async def _handle(self, request: Request) -> Response:
        try:
            return await self._handler(request)
        finally:
            if request.hold is not None:  # Unwritten answers are bounded by their number.
                request.hold.keep_unsent(0)

    def _note(self, message: dict[str, Any], request: Request) -> None:
        """Act on a cancellation, and add the headers that a modern request repeats."""
        params = message.get("params")
        if type(params) is not dict:
            return
        cancelled = jsonrpc.id_of({"id": params.get("requestId")})
        if message.get("method") == "notifications/cancelled" and cancelled in self._peers:
            self._peers[cancelled].gone = True
        if (version := jsonrpc.modern_version(message)) is not None:
            request.headers |= {
                b"mcp-protocol-version": str(version).encode(),
                b"mcp-method": str(message.get("method")).encode(),
                b"mcp-name": str(params.get("name")).encode(),
            }


def _lines() -> Iterator[bytes]:
    """The lines of standard input. One that is too long is cut just past the limit."""
    # Not sys.stdin, whose lock the interpreter would wait for when it exits.
    with open(0, "rb", closefd=False) as stream:
        while line := stream.readline(MAX_BODY + 1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(MAX_BODY)
            if not line.isspace() or len(line) > MAX_BODY:
                yield line.removesuffix(b"\n")


def _body(response: Response, id_: int | str | None) -> bytes:
    """With no status to go by, a client needs every failure as an error with its request's id."""
    if response.status < 400:
        return response.whole_body()
    body = jsontext.decode(response.body)
    if "jsonrpc" in body:
        return jsontext.encode(body | {"id": id_})
    return jsonrpc.error(id_, Refusal("NOT_FOUND", "The policy has lost this route", rule="routes"))
