"""Hosts as a browser reads them, and the domains that cover them."""

import re
from typing import Any

import ada_url

# One match for each line. The group is empty unless the URL is too plain to be misread.
_plain_hosts = re.compile(r"\n(?:https?://([a-z0-9.-]*\.[a-z]+)(?![^/?#\n]))?").findall
_DOMAIN = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\]")


def host_of(url: Any) -> str:
    """The host that a browser would go to, or "" if there is none."""
    try:
        parts = ada_url.parse_url(url, ("protocol", "hostname")) if type(url) is str else {}
    except ValueError:
        return ""
    is_web = parts.get("protocol") in ("http:", "https:", "ftp:")
    return parts["hostname"].rstrip(".") if is_web else ""


def hosts_of(urls: list[Any]) -> list[str]:
    """`host_of` for each URL. The full parser is ten times slower than one pass over them all."""
    try:
        hosts = _plain_hosts("\n" + "\n".join(urls))
    except TypeError:
        hosts = []
    if len(hosts) != len(urls):  # one is not text, or holds a line break
        return [host_of(url) for url in urls]
    if all(hosts):
        return hosts
    return [host or host_of(url) for host, url in zip(hosts, urls, strict=True)]


def covered(hosts: list[str], domains: frozenset[str]) -> list[int]:
    """The positions of the hosts that are one of the domains, or under one."""
    found = []
    for position, host in enumerate(hosts):
        while host:
            if host in domains:
                found.append(position)
                break
            host = host.partition(".")[2]
    return found


def normalise(text: str) -> str:
    """A domain as an operator may write it: `*.example.com` and `https://example.com/` too."""
    bare = re.sub(r"^(https?://)?(\*?\.)?|/$", "", text, flags=re.IGNORECASE)
    host = "" if re.search(r"[/?#@\\]|:[0-9]*$", bare) else hosts_of([f"http://{bare}"])[0]
    if not _DOMAIN.fullmatch(host):
        raise ValueError("is not a domain; write it like example.com, with no path or port")
    return host
