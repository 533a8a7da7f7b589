"""`allow_domains` and `deny_domains`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Self

from proxy.domains import Domains, Glance, glance_for, normalise, tails_of
from proxy.errors import listing
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Operation
from proxy.firecrawl.shapes.decoded import Hit
from proxy.policy.difference import Difference
from proxy.policy.rules.constraints.constraint import Warn
from proxy.policy.rules.lists.compare import uncovered
from proxy.policy.rules.lists.domain_list import DomainList, collect, parts_of
from proxy.policy.rules.results.group import Group
from proxy.policy.rules.results.rule import HitRule
from proxy.policy.syntax import Setting, Syntax

MAX_NAMED_DOMAINS: Final = 20  # in a tool's description
_FEW_DOMAINS: Final = 24  # up to here, a glance is quicker than reading every host
_FEW_HITS: Final = 1000

Lists = tuple[DomainList, ...]  # never merged, since one long list may serve a thousand routes


@dataclass(frozen=True, slots=True)
class DomainRule(HitRule):
    allow: Lists  # a host must be on every one of these
    deny: Lists
    _glance: Glance | None = field(init=False, compare=False, repr=False)

    settings = (
        Setting(
            "allow_domains",
            Syntax(normalise, collect=collect, files="own"),
            "Only these domains and their subdomains can be asked for, or come back.",
        ),
        Setting(
            "deny_domains",
            Syntax(normalise, collect=collect, files="published"),
            "These domains and their subdomains cannot be asked for, and do not come back.",
            frozenset(),
        ),
    )

    def __post_init__(self) -> None:
        is_short = not self.allow and 0 < sum(map(len, self.deny)) <= _FEW_DOMAINS
        glance = glance_for(frozenset().union(*self.deny)) if is_short else None
        object.__setattr__(self, "_glance", glance)

    @classmethod
    def compile(cls, stated: Mapping[str, Any], warn: Warn) -> Self:
        allow, deny = stated.get("allow_domains"), stated.get("deny_domains")
        if allow is not None and not allow:
            warn("allow_domains", "allow_domains is empty, so no hit is kept")
        return cls(() if allow is None else (allow,), (deny,) if deny else ())

    def is_set(self) -> bool:
        return bool(self.allow or self.deny)

    def plus(self, other: Self) -> Self:
        return type(self)(self.allow + other.allow, self.deny + other.deny)

    def terms(self, operation: Operation) -> list[str]:
        if not operation.shape.has_urls:
            return []
        if operation.effect.fetches == "always":
            terms = [f"It reaches only {_named(domains)}." for domains in self.allow]
            return terms + ["Some domains are blocked."] * bool(self.deny)
        terms = [f"Results come only from {_named(domains)}." for domains in self.allow]
        return terms + ["Some domains are blocked, so fewer results may come back."] * bool(
            self.deny
        )

    def why_idle(self, operation: Operation, fetches_pages: bool, route: str) -> str | None:
        if self.is_set() and not operation.shape.has_urls:
            return f"domain rules do nothing on {route}, since {operation.shape.noun} have no URL"
        return None

    def differences(self, older: Self) -> Iterator[Difference]:
        yield from ((True, what) for what in _gains(older, self, "now", "no longer"))
        yield from ((False, what) for what in _gains(self, older, "no longer", "now"))

    def sift(self, group: Group, asked: Values) -> None:
        allow, deny, glance, urls = self.allow, self.deny, self._glance, group.urls
        if "allow_domains" in asked:
            allow, glance = (*allow, Domains(asked["allow_domains"])), None
        if "deny_domains" in asked:
            deny, glance = (*deny, Domains(asked["deny_domains"])), None
        if not (allow or deny):
            return
        if glance is None or len(urls) > _FEW_HITS:
            gone = _off_domain(urls, group.tails(), allow, deny)
        else:
            gone = _off_domain_among(glance(urls), urls, allow, deny)
        if gone:
            group.gone.update(n for n in gone if not _is_paper(group.hits[n]))
        if group.redirects:  # A fetched page must also pass where its redirects ended.
            positions, ends = [*group.redirects], [*group.redirects.values()]
            suspects = glance(ends) if glance else [*range(len(ends))]
            group.gone.update(positions[n] for n in _off_domain_among(suspects, ends, allow, deny))

    def rules_out(self, host: str) -> str | None:
        """The key of the setting that a host breaks, if any."""
        for domains in self.deny:
            if domains.covers(host):
                return "deny_domains"
        for domains in self.allow:
            if not domains.covers(host):
                return "allow_domains"
        return None

    def rules_out_all_under(self, domain: str) -> str | None:
        """The same, if it holds for the domain and every one of its subdomains."""
        key = self.rules_out(domain)
        if key != "allow_domains":
            return key
        inner = (name for domains in self.allow for name in domains.under(domain))
        return key if all(map(self.rules_out, inner)) else None


def _off_domain(urls: list[str], tails: list[str], allow: Lists, deny: Lists) -> list[int]:
    """The positions of the URLs that the lists rule out, or that have no readable host."""
    gone = []
    for domains in deny:
        gone += domains.find(urls, tails)
    for domains in allow:
        gone += set(range(len(urls))).difference(domains.find(urls, tails))
    if not all(tails):
        gone += [position for position, tail in enumerate(tails) if not tail]
    return gone


def _off_domain_among(suspects: list[int], urls: list[str], allow: Lists, deny: Lists) -> list[int]:
    if not suspects:
        return suspects
    chosen = [urls[position] for position in suspects]
    return [suspects[n] for n in _off_domain(chosen, tails_of(chosen), allow, deny)]


def _is_paper(hit: Hit) -> bool:
    """Papers have no URL, so domain rules do not concern them."""
    return hit.paper_id is not None and not hit.url


def _named(domains: DomainList) -> str:
    is_short = len(domains) <= MAX_NAMED_DOMAINS
    return listing(sorted(domains)) if is_short else f"{len(domains)} approved domains"


def _gains(one: DomainRule, other: DomainRule, kept: str, removed: str) -> Iterator[str]:
    """What `other` lets through and `one` does not, with these adverbs for the two verbs."""
    if (freed := uncovered(parts_of(one.deny), parts_of(other.deny))).size:
        yield f"hits from {freed} are {removed} removed"
    for allowed in one.allow:
        parts = parts_of([allowed])
        beyond = [uncovered(parts_of([domains]), parts) for domains in other.allow]
        if not beyond:
            yield f"hits are {removed} kept to {uncovered(parts, [])}"
        elif (fewest := min(beyond, key=lambda each: each.size)).size:
            yield f"hits from {fewest} are {kept} kept"
