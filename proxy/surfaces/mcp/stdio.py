"""One MCP route over standard input and output. Each line is served like an HTTP request."""

import asyncio
import sys
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from proxy import jsontext
from proxy.errors import Refusal
from proxy.surfaces.mcp import jsonrpc
from proxy.wire import eager
from proxy.wire.messages import MAX_BODY, Handler, Peer, Request

MAX_IN_FLIGHT = 64


class Bridge:
    def __init__(self, handler: Handler, path: str, credential: str) -> None:
        self._handler = handler
        self._target = quote(path).encode()
        self._headers = {b"host": b"localhost", b"x-api-key": credential.encode()}
        self._room = threading.Semaphore(MAX_IN_FLIGHT)
        self._peers: dict[int | str, Peer] = {}

    async def run(self) -> None:
        """Return once the input has ended and every request has its answer."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()

        def read() -> None:
            # A thread, since input may be a file. Its own stream, so that exiting need not wait.
            stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
            while line := stream.readline(MAX_BODY + 1):
                rest = line
                while len(rest) > MAX_BODY and not rest.endswith(b"\n"):
                    rest = stream.readline(MAX_BODY + 1)
                if line.strip():
                    self._room.acquire()
                    loop.call_soon_threadsafe(eager.run, self._serve(line))
            for _ in range(MAX_IN_FLIGHT):
                self._room.acquire()
            loop.call_soon_threadsafe(ended.set)

        threading.Thread(target=read, name="stdin", daemon=True).start()
        await ended.wait()

    async def _serve(self, line: bytes) -> None:
        request = Request(Peer("stdio"), b"POST", self._target, dict(self._headers), body=line)
        message = None
        if len(line.rstrip(b"\n")) > MAX_BODY:
            too_large = f"The message is larger than {MAX_BODY >> 10} KiB"
            request.fault = Refusal("TOO_LARGE", too_large, rule="http")
        else:
            with suppress(Refusal):  # the handler will find the same, and say so
                message = jsontext.decode(line)
        id_ = jsonrpc.id_of(message)
        if type(message) is dict:
            self._note(message, request)
        if id_ is not None:
            self._peers[id_] = request.peer
        try:
            response = await self._handler(request)
            body = response.body
            if response.status >= 400 and id_ is not None:
                body = jsontext.encode(jsontext.decode(body) | {"id": id_})
            is_notification = type(message) is dict and "id" not in message and "method" in message
            if body and not request.peer.gone and not is_notification:
                with suppress(BrokenPipeError):
                    sys.stdout.buffer.write(body.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n")
                    sys.stdout.buffer.flush()
        finally:
            if id_ is not None:
                self._peers.pop(id_, None)
            self._room.release()

    def _note(self, message: dict[str, Any], request: Request) -> None:
        """Act on a cancellation, and add the headers that a modern request repeats."""
        params = message.get("params")
        if type(params) is not dict:
            return
        cancelled = jsonrpc.id_of({"id": params.get("requestId")})
        if message.get("method") == "notifications/cancelled" and cancelled in self._peers:
            self._peers[cancelled].gone = True
        if version := jsonrpc.modern_version(message):
            request.headers |= {
                b"mcp-protocol-version": str(version).encode(),
                b"mcp-method": str(message.get("method")).encode(),
                b"mcp-name": str(params.get("name")).encode(),
            }
