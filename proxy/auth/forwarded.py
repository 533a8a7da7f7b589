"""A caller's IP address, and the address that it called, through the proxies that we trust."""

import ipaddress
import re
from urllib.parse import quote

from proxy.address import Network
from proxy.wire.messages import REPEAT, Request

_LOOPBACK = ipaddress.IPv4Address("127.0.0.1")
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([0-9.]+):\d+")


def client_address(request: Request, trusted: tuple[Network, ...]) -> str:
    """Each proxy appends its peer, so read from the right for as long as the hop is trusted."""
    forwarded = request.headers.get(b"x-forwarded-for", b"")
    hops = forwarded.replace(REPEAT, b",").decode("latin-1").split(",")
    address = _parse(request.peer.address)
    # A peer on a Unix socket has no address, and is as near as loopback.
    while hops and any((address or _LOOPBACK) in network for network in trusted):
        if (earlier := _parse(hops.pop())) is None:
            break
        address = earlier
    return str(address or request.peer.address)


def origin_of(request: Request, has_tls: bool, trusted: tuple[Network, ...]) -> str:
    """The scheme and host by which the caller reached us."""
    scheme = "https" if has_tls else "http"
    peer = _parse(request.peer.address) or _LOOPBACK
    if any(peer in network for network in trusted):
        said = request.headers.get(b"x-forwarded-proto", b"").replace(REPEAT, b",")
        first = said.partition(b",")[0].strip().lower().decode("latin-1")
        scheme = first if first in ("http", "https") else scheme
    return f"{scheme}://{quote(request.headers[b'host'], safe=':[]')}"


def _parse(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    text = text.strip().partition("%")[0]
    match = _WITH_PORT.fullmatch(text)
    try:
        address = ipaddress.ip_address((match[1] or match[2] or "") if match else text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
