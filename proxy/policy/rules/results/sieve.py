"""Finding the hits that domain lists rule out."""

import re
from functools import lru_cache
from typing import Final, final

from proxy.domains import Domains, tails_of
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit
from proxy.policy.rules.lists.domain_list import DomainList
from proxy.policy.rules.results.group import Group

_FEW_DOMAINS: Final = 24  # Up to here, a glance is quicker than reading every host.
_FEW_URLS: Final = 1000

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
        if glance is None or len(group.urls) > _FEW_URLS:
            gone = _ruled_out(group.urls, group.tails(), allow, deny)
        else:
            gone = _ruled_out_among(glance.suspects(group.urls), group.urls, allow, deny)
        for position in gone:
            if not _is_paper(group.hits[position]):
                group.gone.add(position)
        if group.redirects:  # A fetched page must also pass where its redirects ended.
            positions, ends = list(group.redirects), list(group.redirects.values())
            suspects = list(range(len(ends))) if glance is None else glance.suspects(ends)
            for each in _ruled_out_among(suspects, ends, allow, deny):
                group.gone.add(positions[each])


@final
class Glance:
    """One pass that clears the URLs which are plain and on none of a few domains."""

    def __init__(self, few: frozenset[str]) -> None:
        endings = "".join([f"(?<!{re.escape(domain)})" for domain in few])
        self._search = re.compile(rf"\n(?!https?://[a-z0-9.-]*\.[a-z]++{endings}/)").search

    def suspects(self, urls: list[str]) -> list[int]:
        """The positions of the URLs that it does not clear."""
        lines = "\n" + "\n".join(urls)
        positions: list[int] = []
        position, start = -1, 0
        while urls and (found := self._search(lines, start)) is not None:
            position += lines.count("\n", start, found.end())
            positions.append(position)
            start = found.end()
        if positions and lines.count("\n") != len(urls):  # One holds a line break.
            return list(range(len(urls)))
        return positions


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


def _ruled_out_among(suspects: list[int], urls: list[str], allow: Lists, deny: Lists) -> list[int]:
    if not suspects:
        return suspects
    chosen = [urls[position] for position in suspects]
    return [suspects[each] for each in _ruled_out(chosen, tails_of(chosen), allow, deny)]


def _is_paper(hit: Hit) -> bool:
    """Papers have no URL, so domain rules do not concern them."""
    return hit.paper_id is not None and not hit.url
