"""Opening a connection to an upstream: DNS, an HTTPS proxy, TLS."""

import asyncio
import os
import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from time import monotonic
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from proxy.errors import Failure
from proxy.wire.link import MAX_REPLY_HEAD
from proxy.wire.link_errors import LateToConnect, Unreachable

DNS_TTL = 10.0
CONNECT_TIMEOUT = 10.0
ADDRESS_TIMEOUT = 2.0  # while another address remains, so that a dead IPv6 route costs little


class Dialer:
    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        target = urlsplit(url)
        self._host = target.hostname or ""
        self._port = target.port or (443 if tls else 80)
        self._tls = tls
        self._proxy = _proxy_for(target.netloc) if tls else None
        self._lookup: asyncio.Future[list[Any]] | None = None
        self._looked_up_at = 0.0

    async def connect(self, protocol: asyncio.Protocol, time_left: float) -> None:
        try:
            async with asyncio.timeout(min(time_left, CONNECT_TIMEOUT)):
                sock = await self._open_socket()
                try:
                    if self._proxy:
                        await self._tunnel(sock, self._proxy)
                    await asyncio.get_running_loop().create_connection(
                        lambda: protocol,
                        sock=sock,
                        ssl=self._tls,
                        server_hostname=self._host if self._tls else None,
                    )
                except BaseException:
                    sock.close()
                    raise
        except TimeoutError:
            raise LateToConnect("did not accept a connection in time") from None
        except OSError as error:
            raise Unreachable(f"cannot be reached: {_cause(error)}") from None

    async def _open_socket(self) -> socket.socket:
        *others, last = await self._addresses()
        for address in others:
            try:
                return await asyncio.wait_for(_connect(address), ADDRESS_TIMEOUT)
            except OSError:
                continue
        return await _connect(last)

    async def _addresses(self) -> list[Any]:
        """Connections that open together share one look-up. A failed one is not kept."""
        lookup, proxy = self._lookup, self._proxy
        if not lookup or (
            lookup.done() and (lookup.exception() or monotonic() > self._looked_up_at + DNS_TTL)
        ):
            host, port = (proxy.hostname, proxy.port or 80) if proxy else (self._host, self._port)
            query = asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
            lookup = self._lookup = asyncio.ensure_future(query)
            self._looked_up_at = monotonic()
        return await asyncio.shield(lookup)

    async def _tunnel(self, sock: socket.socket, proxy: SplitResult) -> None:
        loop = asyncio.get_running_loop()
        authority = f"[{self._host}]" if ":" in self._host else self._host
        head = f"CONNECT {authority}:{self._port} HTTP/1.1\r\nHost: {authority}:{self._port}\r\n"
        if proxy.username:
            login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
            head += f"Proxy-Authorization: Basic {b64encode(login).decode()}\r\n"
        await loop.sock_sendall(sock, f"{head}\r\n".encode())
        reply = b""
        while b"\r\n\r\n" not in reply and len(reply) < MAX_REPLY_HEAD:
            if not (data := await loop.sock_recv(sock, 4096)):
                break
            reply += data
        status = reply[9:12].decode() if reply[9:12].isdigit() else "no status"
        if not status.startswith("2"):
            raise OSError(f"HTTPS_PROXY answered with {status}")


async def _connect(address: Any) -> socket.socket:
    family, kind, protocol, _, where = address
    sock = socket.socket(family, kind, protocol)
    try:
        sock.setblocking(False)
        await asyncio.get_running_loop().sock_connect(sock, where)
    except BaseException:
        sock.close()
        raise
    return sock


def _proxy_for(authority: str) -> SplitResult | None:
    url = getproxies().get("https")
    if not url or proxy_bypass(authority):
        return None
    with suppress(ValueError):
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        if proxy.scheme == "http" and proxy.hostname and proxy.port != 0:
            return proxy
    raise Failure("HTTPS_PROXY is not usable; write it as http://HOST:PORT")


def _cause(error: OSError) -> str:
    """Callers read this, so it names no address."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused ({error.verify_message.partition(',')[0]})"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror):
        return "its name does not resolve"
    return os.strerror(error.errno).lower() if error.errno else str(error) or "it hung up"
