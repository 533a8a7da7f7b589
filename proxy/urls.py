"""URLs that a caller asks for, read as a browser reads them. No name is ever resolved."""

import re
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Final
from urllib.parse import unquote

import ada_url

from proxy.domains import LONGEST_HOST

MAX_URL: Final = 8192

WEB: Final = ("http:", "https:")

# A browser trims these from both ends of a URL, and ignores tabs and line breaks anywhere in it.
_BLANKS: Final = "".join(map(chr, range(0x21)))
_IGNORED: Final = dict.fromkeys(map(ord, "\t\n\r"))
# In `example.com:8080/a`, what looks like a scheme is a host with its port.
_has_scheme: Final = re.compile(
    r"https?:|[a-z][a-z0-9+.-]*:(?![0-9]+([/?#\\]|$))", re.I | re.A
).match
# Most URLs have nothing that a browser would change, and the parser is far slower than this.
_is_canonical: Final = re.compile(
    r"https?://(?:(?!xn--)[a-z0-9-]++\.)+[a-z]++(?:/(?!\.|%2[eE])[\w~.,:;=&%+-]*+)+"
    r"(?:[?#][\w~.,:;=&%+/-]*+)?",
    re.ASCII,
).fullmatch
_host_and_port: Final = re.compile(r"[^:]*:[/\\]*(?:[^/\\?#]*@)?([^/\\?#]*)")

_PRIVATE_NAMES: Final = (".localhost", ".local", ".internal", ".home.arpa", ".svc")
# From IANA's registries of special-purpose addresses. Python's own list differs between releases.
_PRIVATE_NETWORKS: Final = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16"),
        *("198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
        # Everything outside 2000::/3, and inside it the tunnels that can carry an IPv4 address.
        *("::/3", "4000::/2", "8000::/1", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"),
    )
]


def canonical(text: str) -> str | None:
    """The one spelling that rules judge and that is sent, or None if the text is no URL."""
    if len(text) > MAX_URL:
        return None
    if len(text) <= LONGEST_HOST and _is_canonical(text):
        return text
    text = text.strip(_BLANKS).translate(_IGNORED)
    text = text if _has_scheme(text) else f"http://{text}"
    if len(text) > LONGEST_HOST and _has_overlong_unicode_host(text):
        return None
    try:
        url = ada_url.URL(text)
    except ValueError:
        return None
    if url.protocol in WEB:
        host = url.hostname.removesuffix(".")
        if "" in host.split(".") or "*" in host or len(host) > LONGEST_HOST:
            return None
    return url.href


def is_private(host: str) -> bool:
    """`host` is in a browser's spelling, in which an address has only one form."""
    if host.startswith("[") or host.rpartition(".")[2].isdecimal():
        try:
            return _is_private_address(host.strip("[]"))
        except ValueError:  # no name ends in a number, so nobody can tell where this one leads
            return True
    return "." not in host or f".{host}".endswith(_PRIVATE_NAMES)


@lru_cache(256)  # every link of a map may be on the same address
def _is_private_address(text: str) -> bool:
    address = ip_address(text)
    return any(address in network for network in _PRIVATE_NETWORKS)


def _has_overlong_unicode_host(url: str) -> bool:
    """The parser would take quadratic time to encode such a host, only to find it too long."""
    host = unquote(match[1]) if (match := _host_and_port.match(url)) else ""
    return len(host) > LONGEST_HOST + len(".:65535") and not host.isascii()
