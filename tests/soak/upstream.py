"""An upstream that behaves as the first word of each query says, and repeats the query in its hit.

So a client knows which answer is its own, and what the proxy should make of it.
"""

import asyncio
import json
import re
import socket
import struct
from collections import Counter
from contextlib import suppress

from tests.support.upstream import response

CREDITS = 1  # under the worst case, so that a reservation that is never settled shows
BLOCK = b"x" * (1 << 20)


def found(query, markdown=""):
    hit = {"url": "https://a.test/", "title": query, "markdown": markdown}
    return json.dumps({"success": True, "creditsUsed": CREDITS, "data": {"web": [hit]}}).encode()


class Upstream:
    def __init__(self):
        # Bound for the whole trial, so that no other program gets the port during a restart.
        self._port = socket.socket()
        self._port.bind(("127.0.0.1", 0))
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.url = f"http://127.0.0.1:{self._port.getsockname()[1]}"
        self.is_spare = False
        self.seen = Counter()
        self.held = 0
        self.release = asyncio.Event()
        self._writers = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._port.close()

    async def start(self):
        self._server = await asyncio.start_server(
            self._serve, *self._port.getsockname(), backlog=4096, reuse_port=True
        )

    def stop(self):
        self._server.close()
        self.hang_up()

    def hang_up(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        # uvloop raises RuntimeError for a write to a connection that is closed.
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, OSError, RuntimeError):
            while not writer.is_closing():
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(re.search(rb"Length: (\d+)", head)[1]))
                await self._answer(json.loads(body)["query"], writer)
        self._writers.discard(writer)
        writer.transport.abort()

    async def _answer(self, query, writer):
        words = query.split()
        self.seen[words[0]] += 1
        whole = response(found(query))
        match words:
            case ["reset", *_]:
                linger = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, linger
                )
                writer.transport.abort()
            case ["stall", *_]:
                pass
            case ["trickle" | "crawl" as pace, *_]:
                for start in range(0, len(whole), 5):
                    writer.write(whole[start : start + 5])
                    await asyncio.sleep(0.002 if pace == "trickle" else 1)
            case ["truncate", *_]:
                writer.write(whole[:-10])
                writer.close()
            case ["garbage", *_]:
                writer.write(bytes(range(256)))
            case ["html", *_]:
                writer.write(response(b"<html>"))
            case ["twice", *_]:
                writer.write(whole + response(found("for nobody")))
            case ["down", *_]:
                writer.write(response(b"", 500))
            case ["failover", *_] if not self.is_spare:
                writer.write(response(b"", 503))
            case ["large", *_]:
                writer.write(response(found(query, "x" * 300_000)))
            case ["hold", *_]:
                self.held += 1
                await self.release.wait()
                writer.write(whole)
            case ["sized" | "chunked" | "unsized" as framing, size]:
                await _pour(writer, framing, found(query, "|"), int(size))
            case ["crumbs", count]:
                body = found(query)
                writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                writer.write(b"1\r\n \r\n" * int(count))
                writer.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
            case _:
                writer.write(whole)


async def _pour(writer, framing, template, size):
    """A valid reply with a body of exactly `size` bytes, never held whole."""
    before, after = template.split(b"|")
    blocks, rest = divmod(size - len(before + after), len(BLOCK))
    line = {
        "sized": f"Content-Length: {size}",
        "chunked": "Transfer-Encoding: chunked",
        "unsized": "Connection: close",
    }[framing]
    writer.write(f"HTTP/1.1 200 OK\r\n{line}\r\n\r\n".encode())
    for piece in [before + BLOCK[:rest], *[BLOCK] * blocks, after, b""]:
        writer.write(b"%x\r\n%b\r\n" % (len(piece), piece) if framing == "chunked" else piece)
        await writer.drain()
    if framing == "unsized":
        writer.close()
        await writer.wait_closed()
