"""Comparing policies route by route. What cannot be proved narrower is a widening."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from proxy.errors import listing
from proxy.policy import reach
from proxy.policy.diff.fields import Difference, differences
from proxy.policy.domains import Domains
from proxy.policy.model import Auth, Caching, Endpoint, KeyAuth, Limit, Policy, Route, Upstream
from proxy.policy.paths import Paths
from proxy.policy.results import ResultRules
from proxy.policy.scalars import PERIODS, Figure, spell_duration
from proxy.policy.summary import describe_limit, figure_for

_SHORTEST_FIRST = (None, *PERIODS, "month")


class Change(NamedTuple):
    widens: bool
    where: str
    what: str


def diff(old: Policy, new: Policy) -> list[Change]:
    """Widenings first."""
    changes = [Change(widens, "policy", what) for widens, what in _settings(old, new)]
    in_use = {entry.name for route in new.routes.values() for entry in route.auth}
    for name in sorted(in_use & old.auth.keys()):
        found = _auth(old.auth[name], new.auth[name])
        changes += [Change(widens, f"auth {name}", what) for widens, what in found]
    paths = Paths(new.routes)
    for path in sorted(old.routes.keys() | new.routes.keys()):
        before, after = old.routes.get(path), new.routes.get(path)
        if after is None:
            heir = paths.find(path.split("/"))
            what = f"now answered by {heir[0].path}" if heir else "removed"
            changes.append(Change(bool(heir), path, what))
            continue
        if before is not None:
            changes += [Change(widens, path, what) for widens, what in _callers(before, after)]
        changes += _endpoints(before.endpoints if before else [], after.endpoints)
    return sorted(dict.fromkeys(changes), key=lambda change: not change.widens)


def _members(noun: str, old: Collection[object], new: Collection[object]) -> Iterator[Difference]:
    """For a list in which every member lets something in."""
    if added := sorted(map(str, set(new).difference(old))):
        yield True, f"{noun} added: {listing(added, 8)}"
    if removed := sorted(map(str, set(old).difference(new))):
        yield False, f"{noun} removed: {listing(removed, 8)}"


def _settings(old: Policy, new: Policy) -> Iterator[Difference]:
    for name in ("listen", "admin"):
        if (before := getattr(old, name)) != (after := getattr(new, name)):
            yield not after.is_local, f"{name}: {before} → {after}"
    if old.tls != new.tls:
        yield not new.tls, "TLS is off" if not new.tls else "TLS uses other files"
    if old.admin_token != new.admin_token:
        yield bool(old.admin_token), "admin_token changed"
    if old.public_url != new.public_url:
        yield bool(new.public_url), f"public_url: {old.public_url} → {new.public_url}"
    if old.store != new.store:
        yield bool(old.store), "the store changed, and spent credits do not move with it"
    if old.audit_queries != new.audit_queries:
        yield (
            new.audit_queries,
            f"queries are {'now' if new.audit_queries else 'no longer'} audited",
        )
    yield from _members("allowed_origins", old.allowed_origins, new.allowed_origins)
    yield from _members("trusted_proxies", old.trusted_proxies, new.trusted_proxies)


def _auth(old: Auth, new: Auth) -> Iterator[Difference]:
    if not (isinstance(old, KeyAuth) and isinstance(new, KeyAuth)):
        if names := [name for name, value in vars(new).items() if vars(old).get(name) != value]:
            yield True, f"changed: {'mode' if 'mode' in names else listing(names)}"
        return
    for digest, key in new.keys.items():
        if (was := old.keys.get(digest)) is None or was.name != key.name:
            yield True, f"{key.name} has a new key" + (f", in team {key.team}" if key.team else "")
            continue
        if was.team != key.team:
            yield True, f"{key.name} moves from team {was.team or 'none'} to {key.team or 'none'}"
        if was.expires != key.expires:
            is_later = (key.expires or math.inf) > (was.expires or math.inf)
            yield is_later, f"the key of {key.name} expires {'later' if is_later else 'sooner'}"
    for digest in old.keys.keys() - new.keys.keys():
        yield False, f"a key of {old.keys[digest].name} is removed"


def _callers(old: Route, new: Route) -> Iterator[Difference]:
    yield from _members("auth", [each.name for each in old.auth], [each.name for each in new.auth])
    if old.anonymous != new.anonymous:
        yield new.anonymous, f"a credential is {'no longer' if new.anonymous else 'now'} needed"
    elif old.auth and not new.auth:
        yield True, "a wrong credential is no longer refused"
    if old.key_in_path != new.key_in_path:
        yield (
            new.key_in_path,
            f"a key in the path is {'now' if new.key_in_path else 'no longer'} taken",
        )
    if old.resource and new.resource:
        if old.audience is not None and new.audience is not None:
            yield from _members("audience", old.audience, new.audience)
        elif old.audience != new.audience:
            is_open = new.audience is None
            yield is_open, f"a token's audience is {'no longer' if is_open else 'now'} checked"
        for is_added, what in _members("scopes", old.scopes, new.scopes):
            yield not is_added, what
        if old.resource != new.resource:
            yield False, f"resource: {old.resource} → {new.resource}"


def _endpoints(old: list[Endpoint], new: list[Endpoint]) -> Iterator[Change]:
    left = {endpoint.tool: endpoint for endpoint in old}
    for after in new:
        before = left.pop(after.tool, None)
        if before is None or before.signature is not after.signature:
            yield Change(True, after.label, f"now serves {after.signature.operation.name}")
            everyone = (after.base, *after.teams.values())
            if any(reach.fetches_pages(rules.fields) for rules in everyone):
                yield Change(True, after.label, "callers can now fetch pages")
            continue
        for widens, what in _endpoint(before, after):
            yield Change(widens, after.label, what)
    yield from (Change(False, endpoint.label, "removed") for endpoint in left.values())


def _endpoint(old: Endpoint, new: Endpoint) -> Iterator[Difference]:
    if old.reply != new.reply:
        yield True, f"reply: {old.reply} → {new.reply}"
    if old.description != new.description:
        yield False, "the description changed"
    yield from _upstreams(old.upstreams, new.upstreams)
    teams: list[str | None] = [None, *sorted(_named_teams(old) | _named_teams(new))]
    affected: dict[Difference, list[str | None]] = defaultdict(list)
    for team in teams:
        for difference in _team(old, new, team):
            affected[difference].append(team)
    for (widens, what), who in affected.items():
        is_everyone = len(who) == len(teams)
        if None in who:
            exempt = [team for team in teams if team not in who]
            subject = "callers" if is_everyone else f"callers outside team {listing(exempt)}"
        else:
            subject = f"team {listing(who)}"
        if what.startswith("can "):
            yield widens, f"{subject} {what}"
        else:
            yield widens, what if is_everyone else f"{subject}: {what}"


def _named_teams(endpoint: Endpoint) -> set[str]:
    limits = [limit for limit in endpoint.base.limits if limit.per == "team"]
    overridden = [team for limit in limits for team in limit.overrides]
    return {*endpoint.teams, *endpoint.everywhere, *(endpoint.only_teams or ()), *overridden}


def _team(old: Endpoint, new: Endpoint, team: str | None) -> Iterator[Difference]:
    if old.admits(team) != new.admits(team):
        yield new.admits(team), f"can {'now' if new.admits(team) else 'no longer'} call it"
    if not (old.admits(team) and new.admits(team)):
        return
    before, after = old.rules_for(team), new.rules_for(team)
    if reach.fetches_pages(before.fields) != (fetches := reach.fetches_pages(after.fields)):
        yield fetches, f"can {'now' if fetches else 'no longer'} fetch pages"
    if (was := reach.worst_case(old, before)) != (now := reach.worst_case(new, after)):
        yield now > was, f"worst case {was} → {now} credits"
    yield from differences(before.fields, after.fields)
    yield from _results(before.results, after.results)
    yield from _limits(before.limits, after.limits, team)
    if before.cache != after.cache:
        was_cache, cache = before.cache or Caching(0, False), after.cache or Caching(0, False)
        widens = cache.ttl > was_cache.ttl or cache.shared > was_cache.shared
        yield widens, f"cache: {was_cache} → {cache}"


def _upstreams(old: tuple[Upstream, ...], new: tuple[Upstream, ...]) -> Iterator[Difference]:
    before, after = [each.name for each in old], [each.name for each in new]
    if before != after:
        yield after != before[: len(after)], f"upstream: {listing(before)} → {listing(after)}"
    for was, now in ((was, now) for was in old for now in new if was.name == now.name):
        for name in (
            "url",
            "api_key",
            "api",
            "omit",
            "caller_keys",
            "ca_file",
            "timeout",
            "retries",
        ):
            if getattr(was, name) != getattr(now, name):
                yield name not in ("timeout", "retries"), f"upstream {now.name}: {name} changed"
        for widens, what in _limits(was.limits, now.limits, None, every_team=True):
            yield widens, f"upstream {now.name}: {what}"


def _results(old: ResultRules, new: ResultRules) -> Iterator[Difference]:
    for widens, one, other in ((True, old, new), (False, new, old)):
        when = "no longer" if widens else "now"
        denied = {domain for domains in one.deny if domains not in other.deny for domain in domains}
        if freed := _outside(denied, other.deny):
            yield widens, f"hits from {listing(freed, 8)} are {when} removed"
        for allowed in one.allow:
            beyond = [_outside(domains, (allowed,)) for domains in other.allow]
            if not beyond:
                yield widens, f"hits are {when} kept to {listing(sorted(allowed), 8)}"
            elif all(beyond):
                fewest = min(beyond, key=len)
                domains = listing(fewest, 8)
                yield widens, f"hits from {domains} are {'now' if widens else 'no longer'} kept"
    for name in ("max", "max_chars"):
        if (was := getattr(old, name)) != (now := getattr(new, name)):
            yield (
                (now or math.inf) > (was or math.inf),
                f"results.{name}: {was or 'any'} → {now or 'any'}",
            )


def _outside(domains: Collection[str], lists: tuple[Domains, ...]) -> list[str]:
    return sorted(name for name in domains if not any(each.covers(name) for each in lists))


def _limits(
    old: tuple[Limit, ...], new: tuple[Limit, ...], team: str | None, every_team: bool = False
) -> Iterator[Difference]:
    before, after = ({limit.name: limit for limit in limits} for limits in (old, new))
    for name, limit in (before | after).items():
        words = describe_limit(limit, figure_for(limit, team))
        if name not in before or name not in after:
            yield (
                name in before,
                f"limit {name} ({words}) is {'added' if name in after else 'removed'}",
            )
            continue
        was = before[name]
        if (was.kind, was.per) != (limit.kind, limit.per):
            yield True, f"limit {name}: {describe_limit(was, figure_for(was, team))} → {words}"
            continue
        yield from _figure(f"limit {name}", figure_for(was, team), figure_for(limit, team))
        for holder in (
            {**was.overrides, **limit.overrides} if every_team or limit.per != "team" else ()
        ):
            figures = (each.overrides.get(holder, each.figure) for each in (was, limit))
            yield from _figure(f"limit {name} for {holder}", *figures)
        if was.wait != limit.wait:
            waits = f"{spell_duration(was.wait)} → {spell_duration(limit.wait)}"
            yield limit.wait > was.wait, f"limit {name}: wait {waits}"
        if was.resets_on != limit.resets_on:
            yield True, f"limit {name}: resets_on {was.resets_on} → {limit.resets_on}"


def _figure(subject: str, old: Figure, new: Figure) -> Iterator[Difference]:
    if old != new:
        is_shorter = _SHORTEST_FIRST.index(new.period) < _SHORTEST_FIRST.index(old.period)
        widens = new.amount > old.amount or is_shorter
        yield widens, f"{subject}: {old} → {new}"
