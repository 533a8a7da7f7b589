"""One upstream: its connections, its key and its health."""

import asyncio
import re
import ssl
from pathlib import Path
from typing import Final, final
from urllib.parse import urlsplit

from proxy import __version__
from proxy.credentials import is_header_safe, secret_text
from proxy.errors import Failure, Refusal
from proxy.gateway.health import Health
from proxy.policy.model import Upstream
from proxy.wire.capacity import Capacity
from proxy.wire.dialer import Dialer
from proxy.wire.pool import Pool

MAX_KEY: Final = 4096

_TRACEPARENT: Final = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def identity(upstream: Upstream) -> tuple[object, ...]:
    """A reload keeps a client, with its connections and health, while this stays the same."""
    trusted = upstream.ca_file and upstream.ca_file.read_bytes()
    return upstream.name, upstream.url, upstream.api_key, trusted


@final
class Client:
    def __init__(self, upstream: Upstream, capacity: Capacity) -> None:
        url = urlsplit(upstream.url)
        try:
            tls = (
                ssl.create_default_context(cafile=upstream.ca_file)
                if url.scheme == "https"
                else None
            )
        except OSError as error:
            raise Failure(f"upstream {upstream.name}: cannot use ca_file: {error}") from None
        self.name = upstream.name
        self.url = upstream.url
        self.identity = identity(upstream)
        self.pool = Pool(Dialer(upstream.url, tls), capacity)
        self.health = Health(upstream.name)
        self._key = upstream.api_key
        self._key_just_read = ""
        self._prefix = url.path
        self._headers = (
            f"Host: {url.netloc}\r\nUser-Agent: firescreen/{__version__}\r\n"
            "Accept: application/json\r\nAccept-Encoding: identity\r\n"
        )

    def key(self) -> str:
        if not isinstance(self._key, Path):
            return self._key
        if not self._key_just_read:
            # Calls in this turn of the event loop arrived before this reading, so they share it.
            self._key_just_read = self._read_key(self._key)
            asyncio.get_running_loop().call_soon(self._forget_key)
        return self._key_just_read

    def _forget_key(self) -> None:
        self._key_just_read = ""

    def _read_key(self, path: Path) -> str:
        try:
            with path.open("rb", buffering=0) as file:
                content = file.read(MAX_KEY + 1)
        except OSError:
            content = b""
        key = secret_text(content)
        if not key or len(content) > MAX_KEY or not is_header_safe(key):
            message = "The proxy's Firecrawl key file is missing, empty, or more than one key"
            raise Refusal("CREDENTIAL_MISSING", message, rule=f"upstreams.{self.name}")
        return key

    def message(
        self, method: str, target: str, body: bytes, key: str, trace: bytes | None
    ) -> bytes:
        headers = f"{self._headers}Authorization: Bearer {key}\r\n" if key else self._headers
        if trace is not None and _TRACEPARENT.fullmatch(trace):
            headers += f"traceparent: {trace.decode()}\r\n"
        if body:
            headers += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        return f"{method} {self._prefix}{target} HTTP/1.1\r\n{headers}\r\n".encode() + body
