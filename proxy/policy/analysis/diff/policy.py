"""Comparing policies route by route. What cannot be proved narrower is a widening."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import NamedTuple

from proxy.errors import listing
from proxy.firecrawl.fetching import Fetching
from proxy.policy.analysis import reach
from proxy.policy.analysis.dearest import WorstCase, worst_case
from proxy.policy.analysis.diff.callers import auth_differences, caller_differences, members
from proxy.policy.analysis.diff.fields import differences
from proxy.policy.analysis.diff.limits import alert_differences, limit_differences
from proxy.policy.difference import Difference
from proxy.policy.model import Caching, Endpoint, Policy, Upstream
from proxy.policy.paths import Paths
from proxy.policy.rules.results.domains import DomainRule
from proxy.policy.rules.screens.screens import screen_differences

_UPSTREAM_RISKS = ("url", "api_key", "api", "omit", "caller_keys", "ca_file")


class Change(NamedTuple):
    widens: bool
    where: str
    what: str


class _Folders(NamedTuple):
    """The old policy is often a copy in another folder, which changes none of its paths."""

    old: Path
    new: Path

    def differ(self, before: object, after: object) -> bool:
        if isinstance(before, Path) and isinstance(after, Path):
            return before != after and relpath(before, self.old) != relpath(after, self.new)
        return before != after


def diff(old: Policy, new: Policy) -> list[Change]:
    """Every change in behaviour, with the widenings first."""
    changes = [Change(widens, "policy", what) for widens, what in _settings(old, new)]
    in_use = {entry.name for route in new.routes.values() for entry in route.auth}
    for name in sorted(in_use & old.auth.keys()):
        found = auth_differences(old.auth[name], new.auth[name])
        changes += [Change(widens, f"auth {name}", what) for widens, what in found]
    paths, folders = Paths(new.routes), _Folders(old.folder, new.folder)
    for path in sorted(old.routes.keys() | new.routes.keys()):
        before, after = old.routes.get(path), new.routes.get(path)
        if after is None:
            heir = paths.find(path.split("/"))
            what = f"now answered by {heir[0].path}" if heir else "removed"
            changes.append(Change(bool(heir), path, what))
            continue
        if before is not None:
            found = caller_differences(before, after)
            changes += [Change(widens, path, what) for widens, what in found]
        changes += _endpoints(before.endpoints if before else [], after.endpoints, folders)
    return sorted(dict.fromkeys(changes), key=lambda change: not change.widens)


def _settings(old: Policy, new: Policy) -> Iterator[Difference]:
    folders = _Folders(old.folder, new.folder)
    for name in ("listen", "admin"):
        if (before := getattr(old, name)) != (after := getattr(new, name)):
            yield not after.is_local and after.host != before.host, f"{name}: {before} → {after}"
    if not (old.tls and new.tls):
        if old.tls != new.tls:
            yield not new.tls, f"TLS is {'on' if new.tls else 'off'}"
    elif any(map(folders.differ, old.tls, new.tls)):
        yield False, "TLS uses other files"
    if old.admin_token != new.admin_token:
        yield bool(old.admin_token), "admin_token changed"
    if old.public_url != new.public_url:
        yield bool(new.public_url), f"public_url: {old.public_url} → {new.public_url}"
    if folders.differ(old.store, new.store):
        moved = "the store changed, and spent credits do not move with it"
        yield bool(old.store), moved if old.store else "a store is added"
    if folders.differ(old.shadow, new.shadow):
        state = f"now {relpath(new.shadow, new.folder)}" if new.shadow else "removed"
        yield False, f"the shadow is {state}"
    if old.memory != new.memory:
        yield False, f"memory: {old.memory >> 20}MiB → {new.memory >> 20}MiB"
    if old.audit_queries != (is_audited := new.audit_queries):
        yield is_audited, f"queries are {'now' if is_audited else 'no longer'} audited"
    if old.everyone.roams != (roams := new.everyone.roams):
        yield roams, f"everyone: roams is now {'true' if roams else 'false'}"
    yield from alert_differences(old.alerts, new.alerts)
    yield from members("allowed_origins", old.allowed_origins, new.allowed_origins)
    yield from members("trusted_proxies", old.trusted_proxies, new.trusted_proxies)


def _endpoints(old: list[Endpoint], new: list[Endpoint], folders: _Folders) -> Iterator[Change]:
    left = {endpoint.tool: endpoint for endpoint in old}
    for after in new:
        before = left.pop(after.tool, None)
        if before is None or before.signature is not after.signature:
            yield Change(True, after.label, f"now serves {after.operation.name}")
            everyone = (after.base, *after.teams.values())
            if any(reach.sites(after, rules) for rules in everyone):
                yield from (
                    Change(True, after.label, what) for _, what in _ability_changes(None, after)
                )
            elif any(reach.fetches_pages(after, rules) for rules in everyone):
                yield Change(True, after.label, "callers can now fetch pages")
            continue
        upstreams = _upstreams(before.upstreams, after.upstreams, folders)
        for widens, what in (*upstreams, *_endpoint(before, after)):
            yield Change(widens, after.label, what)
    yield from (Change(False, endpoint.label, "removed") for endpoint in left.values())


def _endpoint(old: Endpoint, new: Endpoint) -> Iterator[Difference]:
    if old.reply != new.reply:
        yield True, f"reply: {old.reply} → {new.reply}"
    if old.description != new.description:
        yield False, "the description changed"
    if old.only_auth != new.only_auth:
        is_within = old.only_auth is None or (
            new.only_auth is not None and new.only_auth < old.only_auth
        )
        was, now = (
            listing(sorted(e.only_auth)) if e.only_auth else "the route's" for e in (old, new)
        )
        yield not is_within, f"auth: {was} → {now}"
    if old.roams != new.roams:
        yield new.roams, f"pages may {'now' if new.roams else 'no longer'} get round domain rules"
    yield from _ability_changes(old, new)
    for (widens, what), subject in _by_subject(old, new, partial(_rules, old, new)):
        yield widens, f"{subject}: {what}" if subject else what


def _ability_changes(old: Endpoint | None, new: Endpoint) -> Iterator[Difference]:
    """What callers can now do, or no longer do, in a sentence each."""
    for (widens, ability), subject in _by_subject(old or new, new, partial(_abilities, old, new)):
        yield widens, f"{subject or 'callers'} {ability}"


def _by_subject(
    old: Endpoint, new: Endpoint, compare: Callable[[str | None], Iterator[Difference]]
) -> Iterator[tuple[Difference, str | None]]:
    """Each difference once, with words for those whom it affects, or None for everyone."""
    teams: list[str | None] = [None, *sorted(_named_teams(old) | _named_teams(new))]
    affected: dict[Difference, list[str | None]] = defaultdict(list)
    for team in teams:
        for difference in compare(team):
            affected[difference].append(team)
    for difference, who in affected.items():
        if None not in who:
            yield difference, f"team {listing(who)}"
        else:
            exempt = [team for team in teams if team not in who]
            yield difference, f"callers outside team {listing(exempt)}" if exempt else None


def _named_teams(endpoint: Endpoint) -> set[str]:
    limits = [limit for limit in endpoint.base.limits if limit.per == "team"]
    overridden = [team for limit in limits for team in (*limit.overrides, *limit.top_ups)]
    return {*endpoint.teams, *endpoint.everywhere, *(endpoint.only_teams or ()), *overridden}


def _abilities(old: Endpoint | None, new: Endpoint, team: str | None) -> Iterator[Difference]:
    before = old.rules_for(team) if old and old.admits(team) else None
    after = new.rules_for(team) if new.admits(team) else None
    verb = new.operation.verb
    sites = after and reach.sites(new, after)
    if before is None or after is None or old is None:
        if after is not None:
            yield True, f"can now {verb} {sites}" if sites else "can now call it"
        elif before is not None:
            yield False, "can no longer call it"
        return
    if reach.fetches_pages(old, before) != (fetches := reach.fetches_pages(new, after)):
        yield fetches, f"can {'now' if fetches else 'no longer'} fetch pages"
    if before.private_hosts != (reaches := after.private_hosts):
        yield reaches, f"can {'now' if reaches else 'no longer'} reach private hosts"
    domains = after.results[DomainRule].differences(before.results[DomainRule])
    if sites and sites != reach.sites(old, before) and any(widens for widens, _ in domains):
        yield True, f"can now {verb} {sites}"


def _prices(old: WorstCase, new: WorstCase) -> Iterator[Difference]:
    if (old.ceiling is None) != (new.ceiling is None):
        was, now = (
            f"{each.ceiling} credits" if each.ceiling is not None else "no ceiling"
            for each in (old, new)
        )
        yield new.ceiling is None, f"worst case {was} → {now}"
    elif old.credits != new.credits:
        noun = "list price" if new.ceiling is None else "worst case"
        yield new.credits > old.credits, f"{noun} {old.credits} → {new.credits} credits"


def _rules(old: Endpoint, new: Endpoint, team: str | None) -> Iterator[Difference]:
    if not (old.admits(team) and new.admits(team)):
        return
    before, after = old.rules_for(team), new.rules_for(team)
    yield from _prices(worst_case(old, before), worst_case(new, after))
    caps = [each.pdf_cap(rules) for each, rules in ((old, before), (new, after))]
    both_fetch = reach.fetches_pages(old, before) and reach.fetches_pages(new, after)
    if caps[0] != caps[1] and both_fetch and isinstance(new.operation, Fetching):
        widens = (caps[1] or math.inf) > (caps[0] or math.inf)
        yield widens, f"pdf_pages: {caps[0] or 'any'} → {caps[1] or 'any'}"
    yield from differences(before.fields, after.fields)
    for older, newer in zip(before.results.each, after.results.each, strict=True):
        yield from newer.differences(older)
    yield from screen_differences(before.screens, after.screens)
    yield from limit_differences(
        reach.binding(old, before.limits), reach.binding(new, after.limits), team
    )
    if before.cache != after.cache:
        was_cache, cache = before.cache or Caching(0, False), after.cache or Caching(0, False)
        widens = cache.ttl > was_cache.ttl or cache.shared > was_cache.shared
        yield widens, f"cache: {was_cache} → {cache}"


def _upstreams(
    old: tuple[Upstream, ...], new: tuple[Upstream, ...], folders: _Folders
) -> Iterator[Difference]:
    before, after = [each.name for each in old], [each.name for each in new]
    if before != after:
        yield after != before[: len(after)], f"upstream: {listing(before)} → {listing(after)}"
    for was, now in ((was, now) for was in old for now in new if was.name == now.name):
        for name in (*_UPSTREAM_RISKS, "timeout", "retries"):
            if folders.differ(getattr(was, name), getattr(now, name)):
                is_off = name == "caller_keys" and not now.caller_keys
                yield name in _UPSTREAM_RISKS and not is_off, f"upstream {now.name}: {name} changed"
        for widens, what in limit_differences(was.limits, now.limits, None, every_team=True):
            yield widens, f"upstream {now.name}: {what}"
