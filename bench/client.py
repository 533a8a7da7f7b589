"""One call, as the bytes that wrk repeats, and a blocking connection for single calls."""

import socket
from dataclasses import dataclass, field

import httptools

from bench.rig import HOST, BenchError


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes = b""
    key: str | None = None
    headers: tuple[str, ...] = ()

    def render(self, port: int) -> bytes:
        lines = [f"{'POST' if self.body else 'GET'} {self.path} HTTP/1.1", f"Host: {HOST}:{port}"]
        lines += ["User-Agent: bench", *self.headers]
        if self.key:
            lines.append(f"Authorization: Bearer {self.key}")
        if self.body:
            lines += ["Content-Type: application/json", f"Content-Length: {len(self.body)}"]
        return "\r\n".join([*lines, "", ""]).encode() + self.body


@dataclass
class Reply:
    """Filled in by the parser, which chooses the names of the methods."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    complete: bool = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode().lower()] = value.decode()

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.complete = True

    def __str__(self) -> str:
        return f"{self.status} {self.body[:300].decode(errors='replace')}"


def connect(port: int) -> socket.socket:
    connection = socket.create_connection((HOST, port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def exchange(connection: socket.socket, request: bytes) -> Reply:
    reply = Reply()
    parser = httptools.HttpResponseParser(reply)
    connection.sendall(request)
    while not reply.complete:
        if not (data := connection.recv(65536)):
            raise BenchError("the connection closed before the reply was complete")
        parser.feed_data(data)
    reply.status = parser.get_status_code()
    return reply


def send(port: int, call: Call) -> Reply:
    with connect(port) as connection:
        return exchange(connection, call.render(port))
