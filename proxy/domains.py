"""Hosts as a browser reads them, and the domains that cover them."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator
from typing import Final, final

import ada_url

# A URL too plain to be misread. The group is its tail: the last two labels of the host.
_PLAIN: Final = r"https?://(?:[a-z0-9-]++\.)*?([a-z0-9-]++\.[a-z]++)/"
is_plain: Final = re.compile(_PLAIN).match
_plain_tails: Final = re.compile(rf"\n(?:{_PLAIN}|)").findall
_AT_ONCE: Final = 1000
LONGEST_HOST: Final = 253
_DOMAIN: Final = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\]")


def host_of(url: str) -> str:
    """The host that a browser would go to, or "" if there is none."""
    if is_plain(url):
        return url.split("/", 3)[2]
    try:
        parts = ada_url.parse_url(url, ("protocol", "hostname"))
    except ValueError:
        return ""
    is_web = parts["protocol"] in ("http:", "https:", "ftp:")
    return parts["hostname"].rstrip(".") if is_web else ""


def tails_of(urls: list[str]) -> list[str]:
    """The tail of each URL's host, or "". One pass finds most; the full parser is far slower."""
    if len(urls) > _AT_ONCE:
        return _shared_tails_of(urls)
    tails = _plain_tails("\n" + "\n".join(urls))
    if len(tails) != len(urls):  # one holds a line break
        tails = [""] * len(urls)
    if all(tails):
        return tails
    return [tail or _tail(host_of(url)) for tail, url in zip(tails, urls, strict=True)]


def _shared_tails_of(urls: list[str]) -> list[str]:
    """The many links of a map have a few tails between them, so each is held only once."""
    tails: list[str] = []
    held: dict[str, str] = {}
    for start in range(0, len(urls), _AT_ONCE):
        found = tails_of(urls[start : start + _AT_ONCE])
        tails += map(held.setdefault, found, found)
    return tails


def is_covered(host: str, domains: Container[str]) -> bool:
    """Whether the host is one of these domains, or a subdomain of one."""
    host = host[-LONGEST_HOST - 1 :]  # else a host of many labels takes quadratic time
    while host and host not in domains:
        host = host.partition(".")[2]
    return bool(host)


@final
class Domains:
    """Domains that cover hosts. The cost of a look-up does not grow with their number."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = frozenset(names)
        self._tails = frozenset([_tail(name) for name in self._names])
        # A top-level name, such as `gov`, covers hosts with many different tails.
        self._has_top_level = any("." not in name for name in self._names)
        self._backwards: list[str] | None = None

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Domains) and self._names == other._names

    def __hash__(self) -> int:
        return hash(self._names)

    def covers(self, host: str) -> bool:
        return is_covered(host, self._names)

    def under(self, domain: str) -> Iterator[str]:
        """Its members that are subdomains of this one."""
        if self._backwards is None:
            self._backwards = sorted(name[::-1] for name in self._names)
        prefix, names = f".{domain}"[::-1], self._backwards
        for position in range(bisect_left(names, prefix), len(names)):
            if not names[position].startswith(prefix):
                break
            yield names[position][::-1]

    def find(self, urls: list[str], tails: list[str]) -> list[int]:
        """The positions of the URLs that it covers. Most are cleared by their tail alone."""
        suspects = self._tails.intersection(tails)
        if self._has_top_level:
            suspects = suspects.union(filter(self.covers, tails))
        if not suspects:
            return []
        return [
            position
            for position, tail in enumerate(tails)
            if tail in suspects and (self.covers(tail) or self.covers(host_of(urls[position])))
        ]


def _tail(host: str) -> str:
    return host[host.rfind(".", 0, max(0, host.rfind("."))) + 1 :]


def normalise(text: str) -> str:
    """A domain as an operator may write it: `*.example.com` and `https://example.com/` too."""
    bare = re.sub(r"^(https?://)?(\*?\.)?|/$", "", text, flags=re.IGNORECASE)
    host = "" if re.search(r"[/?#@\\]|:[0-9]*$", bare) else host_of(f"http://{bare}")
    if host.rpartition(".")[2][:1].isdigit() and host_of(f"http://{host}") != host:
        # Only an IP address may end in a number. Trailing dots had hidden that from the parser.
        host = ""
    if not _DOMAIN.fullmatch(host) or len(host) > LONGEST_HOST:
        raise ValueError("is not a domain; write it like example.com, with no path or port")
    return host
