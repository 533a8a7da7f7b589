"""Finding the hits that domain lists rule out."""

import re
from functools import lru_cache
from typing import Final, final

from proxy.domains import Domains, tails_of
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit
from proxy.policy.rules.lists.domain_list import DomainList
from proxy.policy.rules.regex import Regex
from proxy.policy.rules.results.group import Group

_FEW_DOMAINS: Final = 200  # Up to here, a glance is quicker than reading every host.
_FEW_URLS: Final = 1000
_RUN: Final = 25

Lists = tuple[DomainList, ...]  # never merged, since one long list may serve a thousand routes


@final
class Sieve:
    def __init__(self, allow: Lists, deny: Lists) -> None:
        self._allow = allow
        self._deny = deny
        is_short = not allow and 0 < sum(map(len, deny)) <= _FEW_DOMAINS
        self._glance = _glance_for(frozenset().union(*deny)) if is_short else None

    def sift(self, group: Group, asked: Values) -> None:
        allow, deny, glance = self._allow, self._deny, self._glance
        if "allow_domains" in asked:
            allow, glance = (*allow, Domains(asked["allow_domains"])), None
        if "deny_domains" in asked:
            deny, glance = (*deny, Domains(asked["deny_domains"])), None
        if not (allow or deny):
            return
        # So many URLs mean a map, whose tails other rules work out anyway.
        if glance is None or len(group.urls) > _FEW_URLS:
            gone = _ruled_out(group.urls, group.tails(), allow, deny)
        else:
            gone = _ruled_out_after(glance, group.urls, allow, deny)
        for position in gone:
            if not _is_paper(group.hits[position]):
                group.gone.add(position)
        if group.redirects:  # A fetched page must also pass where its redirects ended.
            positions, ends = list(group.redirects), list(group.redirects.values())
            for each in _ruled_out_after(glance, ends, allow, deny):
                group.gone.add(positions[each])


@final
class Glance:
    """Proves, without reading each host, that URLs are plain and on none of a few domains."""

    def __init__(self, few: frozenset[str]) -> None:
        self._names_any = Regex("|".join([f"{re.escape(domain)}/" for domain in few])).finds

    def clears(self, urls: list[str]) -> bool:
        lines = "\n".join(urls)
        return _are_plain(lines) and not self._names_any(lines)


_PLAIN: Final = r"https?://[a-z0-9.-]*\.[a-z]+/[^\n]*"
# `Regex` runs on Rust's engine, which is twice as fast at this as Python's.
_are_plain: Final = Regex(rf"\A{_PLAIN}(?:\n{_PLAIN})*\z").finds
_glance_for: Final = lru_cache(256)(Glance)


def _ruled_out(urls: list[str], tails: list[str], allow: Lists, deny: Lists) -> list[int]:
    """The positions of the URLs that the lists rule out, or that have no readable host."""
    gone: list[int] = []
    for domains in deny:
        gone += domains.find(urls, tails)
    for domains in allow:
        gone += set(range(len(urls))).difference(domains.find(urls, tails))
    if not all(tails):
        gone += [position for position, tail in enumerate(tails) if not tail]
    return gone


def _ruled_out_after(
    glance: Glance | None, urls: list[str], allow: Lists, deny: Lists
) -> list[int]:
    """As `_ruled_out`, but hosts are read only in the runs of URLs that the glance leaves."""
    gone: list[int] = []
    for start in range(0, len(urls), _RUN):
        run = urls[start : start + _RUN]
        if glance is None or not glance.clears(run):
            gone += [start + each for each in _ruled_out(run, tails_of(run), allow, deny)]
    return gone


def _is_paper(hit: Hit) -> bool:
    """Papers have no URL, so domain rules do not concern them."""
    return hit.paper_id is not None and not hit.url
