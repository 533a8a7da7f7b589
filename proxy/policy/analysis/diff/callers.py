"""How two policies differ in who gets in."""

import math
from collections.abc import Collection, Iterator

from proxy.errors import listing
from proxy.policy.analysis import reach
from proxy.policy.auth import Auth, KeyAuth, brings_own_key
from proxy.policy.difference import Difference
from proxy.policy.model import Route


def members(noun: str, old: Collection[object], new: Collection[object]) -> Iterator[Difference]:
    """Compare two lists in which each member lets something in, so an addition widens."""
    if added := sorted(map(str, set(new).difference(old))):
        yield True, f"{noun} added: {listing(added, 8)}"
    if removed := sorted(map(str, set(old).difference(new))):
        yield False, f"{noun} removed: {listing(removed, 8)}"


def auth_differences(old: Auth, new: Auth) -> Iterator[Difference]:
    if not (isinstance(old, KeyAuth) and isinstance(new, KeyAuth)):
        names = [name for name, value in vars(new).items() if vars(old).get(name) != value]
        if "mode" in names:
            yield True, f"mode: {old.mode} → {new.mode}"
        else:
            yield from ((not _is_stricter(name, old, new), f"{name} changed") for name in names)
        return
    for digest, key in new.keys.items():
        if (was := old.keys.get(digest)) is None or was.name != key.name:
            yield True, f"{key.name} has a new key" + (f", in team {key.team}" if key.team else "")
            continue
        if was.team != key.team:
            yield True, f"{key.name} moves from team {was.team or 'none'} to {key.team or 'none'}"
        if was.has_users != key.has_users:
            # Each user has an allowance of its own, and users who are not told apart share data.
            yield True, f"{key.name} {'now' if key.has_users else 'no longer'} names end users"
        if was.expires != key.expires:
            is_later = (key.expires or math.inf) > (was.expires or math.inf)
            yield is_later, f"the key of {key.name} expires {'later' if is_later else 'sooner'}"
    for digest in old.keys.keys() - new.keys.keys():
        yield False, f"a key of {old.keys[digest].name} is removed"


def caller_differences(old: Route, new: Route) -> Iterator[Difference]:
    names = ([each.name for each in route.auth] for route in (old, new))
    was_open = old.anonymous and not old.auth
    for widens, what in members("auth", *names):
        yield widens and not (was_open and _only_shuts_out(old, new)), what
    if old.anonymous != new.anonymous:
        yield new.anonymous, f"a credential is {'no longer' if new.anonymous else 'now'} needed"
    elif old.auth and not new.auth:
        yield True, "a wrong credential is no longer refused"
    if old.key_in_path != (is_taken := new.key_in_path):
        yield is_taken, f"a key in the path is {'now' if is_taken else 'no longer'} taken"
    if old.resource and new.resource:
        if old.audience is not None and new.audience is not None:
            yield from members("audience", old.audience, new.audience)
        elif old.audience != new.audience:
            is_open = new.audience is None
            yield is_open, f"a token's audience is {'no longer' if is_open else 'now'} checked"
        for is_added, what in members("scopes", old.scopes, new.scopes):
            yield not is_added, what
        is_stated = any(each.advertised_scopes != each.scopes for each in (old, new))
        if is_stated and old.advertised_scopes != new.advertised_scopes:
            before, after = (listing(sorted(each.advertised_scopes)) for each in (old, new))
            yield False, f"advertised_scopes: {before} → {after}"  # They admit nobody.
        if old.resource != new.resource:
            yield False, f"resource: {old.resource} → {new.resource}"


def _is_stricter(setting: str, old: Auth, new: Auth) -> bool:
    before, after = getattr(old, setting), getattr(new, setting)
    if setting == "teams":
        # If a team is removed from any place but the end, its callers may fall to a later one.
        return bool(after) and after == before[: len(after)]
    if setting == "prefix":
        return bool(after.startswith(before))
    return setting == "cache" and after < before


def _only_shuts_out(old: Route, new: Route) -> bool:
    """Whether a credential earns nothing that the open route did not give to everyone."""
    if new.anonymous or any(map(brings_own_key, new.auth)):
        return False
    teams = {team for entry in new.auth for team in reach.teams_of(entry)}
    for endpoint in old.endpoints:
        limits = (*endpoint.base.limits, *(x for each in endpoint.upstreams for x in each.limits))
        if any(x.per == "user" for x in limits):
            return False
        if endpoint.only_teams or teams & endpoint.teams.keys() or any(x.overrides for x in limits):
            return False
    return True
