"""`allow_domains` and `deny_domains`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Self

from proxy.domains import normalise
from proxy.errors import listing
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Operation
from proxy.policy.difference import Difference
from proxy.policy.rules.constraints.constraint import Warn
from proxy.policy.rules.lists.compare import uncovered
from proxy.policy.rules.lists.domain_list import DomainList, collect, parts_of
from proxy.policy.rules.results.group import Group
from proxy.policy.rules.results.rule import HitRule
from proxy.policy.rules.results.sieve import Lists, Sieve
from proxy.policy.syntax import Setting, Syntax

MAX_NAMED_DOMAINS: Final = 20  # in a tool's description


@dataclass(frozen=True, slots=True)
class DomainRule(HitRule):
    allow: Lists  # a host must be on every one of these
    deny: Lists
    _sieve: Sieve = field(init=False, compare=False, repr=False)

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
        object.__setattr__(self, "_sieve", Sieve(self.allow, self.deny))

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
            return [*terms, "Some domains are blocked."] if self.deny else terms
        terms = [f"Results come only from {_named(domains)}." for domains in self.allow]
        if self.deny:
            terms.append("Some domains are blocked, so fewer results may come back.")
        return terms

    def why_idle(self, operation: Operation, fetches_pages: bool, route: str) -> str | None:
        if self.is_set() and not operation.shape.has_urls:
            return f"domain rules do nothing on {route}, since {operation.shape.noun} have no URL"
        return None

    def differences(self, older: Self) -> Iterator[Difference]:
        yield from ((True, what) for what in _gains(older, self, "now", "no longer"))
        yield from ((False, what) for what in _gains(self, older, "no longer", "now"))

    def sift(self, group: Group, asked: Values) -> None:
        self._sieve.sift(group, asked)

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
        """As `rules_out`, but only if the domain and all of its subdomains are ruled out."""
        key = self.rules_out(domain)
        if key != "allow_domains":
            return key
        inner = (name for domains in self.allow for name in domains.under(domain))
        return key if all(map(self.rules_out, inner)) else None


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
