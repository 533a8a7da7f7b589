"""Result rules: which hits of a reply a caller gets."""

from dataclasses import dataclass, replace
from typing import Any, Self

from proxy.firecrawl.catalogue import Values
from proxy.firecrawl.formats import Results
from proxy.firecrawl.reply import Hit, Reply
from proxy.policy.domains import covered, hosts_of


@dataclass(frozen=True, slots=True)
class ResultRules:
    """Lists are kept apart, since one list may serve a thousand routes."""

    allow: tuple[frozenset[str], ...] = ()  # a host must be on every one
    deny: tuple[frozenset[str], ...] = ()
    max: int | None = None
    max_chars: int | None = None

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            allow=self.allow + other.allow,
            deny=self.deny + other.deny,
            max=_smaller(self.max, other.max),
            max_chars=_smaller(self.max_chars, other.max_chars),
        )

    def apply(self, reply: Reply, values: Values) -> Results:
        allow, deny = self.allow, self.deny
        # Firecrawl takes the caller's lists as hints only.
        if "includeDomains" in values:
            allow += (frozenset(values["includeDomains"]),)
        if "excludeDomains" in values:
            deny += (frozenset(values["excludeDomains"]),)
        most = _smaller(self.max, values.get("limit") if reply.is_search else None)
        results = Results(reply, {}, 0, False, self.max_chars)
        for name, hits in reply.groups.items():
            urls = [hit.url for hit in hits]
            gone = _off_domain(hits, urls, allow, deny) if allow or deny else set()
            gone |= _repeats([hit.image_url for hit in hits] if name == "images" else urls, gone)
            if gone or (most and len(hits) > most):
                left = [position for position in range(len(hits)) if position not in gone]
                kept = results.kept[name] = left[:most]
                results.removed += len(hits) - len(kept)
                results.truncated |= len(kept) < len(left)
        return results


def _smaller(one: int | None, other: int | None) -> int | None:
    return other if one is None or (other is not None and other < one) else one


def _off_domain(
    hits: list[Hit],
    urls: list[Any],
    allow: tuple[frozenset[str], ...],
    deny: tuple[frozenset[str], ...],
) -> set[int]:
    hosts = hosts_of(urls)
    gone: set[int] = set()
    for domains in deny:
        gone.update(covered(hosts, domains))
    for domains in allow:
        gone.update(set(range(len(hosts))).difference(covered(hosts, domains)))
    if not all(hosts):
        for position, hit in enumerate(hits):
            if hit.url is None and hit.paper_id is not None:
                gone.discard(position)  # papers have no URL
            elif not hosts[position]:
                gone.add(position)
    return gone


def _repeats(keys: list[Any], gone: set[int]) -> set[int]:
    seen, repeats = set(), set()
    for position, key in enumerate(keys):
        if type(key) is str and position not in gone:
            if key in seen:
                repeats.add(position)
            seen.add(key)
    return repeats
