"""A client that sends literal bytes, and reads replies with another parser than the proxy's."""

import json
import socket
import ssl
from dataclasses import dataclass
from http.client import parse_headers


@dataclass
class Reply:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Raw:
    def __init__(self, address, tls=False):
        self.socket = socket.create_connection(address, timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            context = ssl.create_default_context()
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket, suppress_ragged_eofs=False)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def reply(self, has_body=True):
        line = self.file.readline()
        assert line.startswith(b"HTTP/1.1 "), line
        headers = parse_headers(self.file)
        length = int(headers.get("Content-Length", 0)) if has_body else 0
        body = self.file.read(length)
        assert len(body) == length
        return Reply(int(line.split()[1]), headers, body)

    def rest(self):
        """All that arrives before an orderly close."""
        return self.file.read()

    def until_dropped(self):
        """How many bytes arrive before the connection ends, in any way."""
        count = 0
        try:
            while data := self.file.read1(1 << 20):
                count += len(data)
        except (ConnectionError, ssl.SSLError):
            pass
        return count


def post(body=b'{"query":"q"}', headers=b"", target=b"/v2/search"):
    head = b"POST %b HTTP/1.1\r\nHost: localhost\r\n%b" % (target, headers)
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def get(target, headers=b""):
    return b"GET %b HTTP/1.1\r\nHost: localhost\r\n%b\r\n" % (target, headers)
