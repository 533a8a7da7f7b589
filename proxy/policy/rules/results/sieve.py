"""Finding the hits that domain lists rule out."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Final, final

from pydantic_core import SchemaValidator, core_schema

from proxy.domains import Domains, tails_of
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit
from proxy.policy.rules.lists.domain_list import DomainList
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
        if glance is None or len(group.urls) > _FEW_URLS:  # Other rules need a map's tails anyway.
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
        self._names_any = _matcher("|".join([f"{re.escape(domain)}/" for domain in few]))

    def clears(self, urls: list[str]) -> bool:
        lines = "\n".join(urls)
        return _are_plain(lines) and not self._names_any(lines)


def _matcher(pattern: str) -> Callable[[str], bool]:
    """pydantic's regular expressions are Rust's, which are twice as fast at this as Python's."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


_PLAIN: Final = r"https?://[a-z0-9.-]*\.[a-z]+/[^\n]*"
_are_plain: Final = _matcher(rf"\A{_PLAIN}(?:\n{_PLAIN})*\z")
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
    """The same. Hosts are read only in the runs of URLs that a glance does not clear."""
    gone: list[int] = []
    for start in range(0, len(urls), _RUN):
        run = urls[start : start + _RUN]
        if glance is None or not glance.clears(run):
            gone += [start + each for each in _ruled_out(run, tails_of(run), allow, deny)]
    return gone


def _is_paper(hit: Hit) -> bool:
    """Papers have no URL, so domain rules do not concern them."""
    return hit.paper_id is not None and not hit.url
