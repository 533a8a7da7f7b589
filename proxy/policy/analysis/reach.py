"""How far a policy lets callers go: who gets in, and whether they can have pages fetched."""

import heapq
from collections.abc import Iterable, Mapping

from proxy.errors import listing
from proxy.firecrawl.kinds import URL
from proxy.policy.auth import ANONYMOUS, Auth, KeyAuth, OAuth
from proxy.policy.limits import JobSlots, Limit
from proxy.policy.model import Endpoint, Policy, Route, Rules
from proxy.policy.rules.results.domains import DomainRule
from proxy.policy.rules.sendable import can_send, can_send_unknown


def teams_of(entry: Auth) -> set[str | None]:
    """The teams that an entry's callers can be in. None stands for no team."""
    if isinstance(entry, KeyAuth):
        return {key.team for key in entry.keys.values()}
    return {*entry.teams} if isinstance(entry, OAuth) and entry.teams else {None}


def teams_by_entry(policy: Policy) -> dict[str, set[str | None]]:
    return {name: teams_of(entry) for name, entry in policy.auth.items()}


def named_teams(policy: Policy) -> set[str]:
    return {team for entry in policy.auth.values() for team in teams_of(entry) if team}


def teams_at(
    route: Route, teams: Mapping[str, set[str | None]], endpoint: Endpoint | None = None
) -> set[str | None]:
    """The teams of a route's callers, given the policy's `teams_by_entry`."""
    admits = endpoint.admits_entry if endpoint else bool
    anonymous: set[str | None] = {None} if route.anonymous and admits(ANONYMOUS) else set()
    return anonymous.union(*(teams[entry.name] for entry in route.auth if admits(entry.name)))


def fetches_pages(endpoint: Endpoint, rules: Rules) -> bool:
    if endpoint.operation.effect.fetches == "always":
        return rules.page_content
    return can_send(rules.fields, lambda field: field.fetches) or can_send_unknown(rules.fields)


def reads_pdfs(endpoint: Endpoint, rules: Rules) -> bool:
    """Whether a call can be billed for each page of a PDF."""
    return endpoint.operation.bills_pages and fetches_pages(endpoint, rules)


def can_cap_pdfs(endpoint: Endpoint) -> bool:
    return all(upstream.api != "v1" for upstream in endpoint.upstreams)


def pdf_pages(endpoint: Endpoint, rules: Rules) -> int | None:
    """The cap on PDFs that holds whichever upstream serves a call."""
    holds = reads_pdfs(endpoint, rules) and can_cap_pdfs(endpoint)
    return endpoint.pdf_cap(rules) if holds else None


def sites(endpoint: Endpoint, rules: Rules) -> str | None:
    """Words for the sites that callers can name, if the operation takes a URL or a prompt."""
    if endpoint.operation.effect.roams:
        return "any site that a prompt leads to"
    named = [rule for _, rule in rules.fields.items() if rule.field.kind is URL and rule.sends]
    if not named:
        return None
    domains = rules.results[DomainRule]
    if any(
        rule.action == "set" or any(each.selects for each in rule.constraints) for rule in named
    ):
        words = "some URLs"
    elif domains.allow:
        shortest = min(domains.allow, key=len)
        words = listing(heapq.nsmallest(3, shortest))
        words += f" and {len(shortest) - 3} more" if len(shortest) > 3 else ""
    else:
        words = "any site" if rules.private_hosts else "any public site"
        words += " that is not denied" if domains.deny else ""
    return words + (", private hosts too" if rules.private_hosts else "")


def binding(endpoint: Endpoint, limits: Iterable[Limit]) -> tuple[Limit, ...]:
    """The limits that count this endpoint's calls. A `jobs` limit counts only starts of jobs."""
    starts_job = endpoint.operation.job is not None
    return tuple(limit for limit in limits if starts_job or type(limit) is not JobSlots)


def quotes_pages(endpoint: Endpoint, rules: Rules) -> bool:
    """Whether hits can quote page text from Firecrawl's index. Only `false` rules that out."""
    for name, field in endpoint.signature.fields.items():
        if field.quotes_pages:
            rule = rules.fields.get(name)
            if rule is None or any(name in upstream.omit for upstream in endpoint.upstreams):
                return True
            return bool(rule.accept(True)) if rule.action == "allow" else rule.fallback is not False
    return False
