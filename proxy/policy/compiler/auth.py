"""Compiling auth entries, and the part of a route that says who may call."""

import hashlib
from collections.abc import Iterable
from itertools import combinations

from proxy.errors import listing
from proxy.policy.document import Map, is_null
from proxy.policy.language import AuthSection, KeySection, KeysFile
from proxy.policy.loading import Loading
from proxy.policy.model import ANONYMOUS, Auth, Key, KeyAuth, OAuth, PassthroughAuth
from proxy.policy.problems import Place

_OAUTH_KEYS = ("issuer", "scope_claim", "team_claim", "teams")
_KEYS = {
    "api_key": ("keys", "keys_file"),
    "passthrough": ("prefix",),
    "jwt": (*_OAUTH_KEYS, "jwks_url"),
    "introspection": (
        *_OAUTH_KEYS,
        *("endpoint", "client_id", "client_secret", "bearer", "cache", "upstream_key_claim"),
    ),
}


def compile_auth(name: str, section: AuthSection, loading: Loading) -> Auth:
    if name == ANONYMOUS or "/" in name or name.startswith("@"):
        advice = f"use a name other than {ANONYMOUS}, with no / and no leading @"
        loading.error(section.at(), f"{name} cannot name an auth entry; {advice}")
    if section.mode is None:
        return KeyAuth(name, {})
    keys = _KEYS[section.mode]
    for key in section.readable(*AuthSection.model_fields):
        if key not in (*keys, "mode"):
            loading.error(section.at(key), f"mode {section.mode} has no {key}; use {listing(keys)}")
    if section.mode == "api_key":
        return KeyAuth(name, _keys(section, loading))
    if section.mode == "passthrough":
        return PassthroughAuth(name, section.prefix)
    return _oauth(name, section, loading)


def _oauth(name: str, section: AuthSection, loading: Loading) -> OAuth:
    if not section.has("issuer"):
        loading.error(section.at(), "issuer is missing; give the URL that its tokens name as iss")
    if section.has("team_claim") != section.has("teams") or (
        section.team_claim and not section.teams and "teams" not in section.unread
    ):
        place = section.at(section.given("team_claim", "teams")[0])
        loading.error(place, "team_claim and teams go together; give both, or neither")
    login = section.given("client_id", "client_secret", "bearer")
    if section.mode == "introspection" and login not in (
        ["client_id", "client_secret"],
        ["bearer"],
    ):
        advice = "give client_id with client_secret, or bearer alone"
        loading.error(section.at(), f"the proxy needs one way to sign in to the issuer; {advice}")
    return OAuth(
        name,
        str(section.mode),
        section.issuer,
        section.jwks_url or section.endpoint,
        section.scope_claim,
        section.team_claim,
        section.teams,
        section.client_id,
        section.client_secret,
        section.bearer,
        section.cache,
        section.upstream_key_claim,
    )


def _keys(section: AuthSection, loading: Loading) -> dict[bytes, Key]:
    if not section.given("keys", "keys_file"):
        loading.error(section.at(), "there are no keys; add keys or keys_file")
    filed = _read_keys_file(section, loading)
    for name in filed.keys() & section.keys.keys():
        loading.error(filed[name].at(), f"{name} is also a key in the policy; keep one")
    keys: dict[bytes, Key] = {}
    for name, key in (section.keys | filed).items():
        if key.is_mapping and not key.given("sha256", "secret"):
            loading.error(key.at(), f"{name} has no key; add sha256 or secret")
        if key.has("secret") and not key.secret:
            loading.warn(key.at("secret"), f"the secret of {name} is empty, so it matches nothing")
        for digest in (*key.sha256, *([_digest(key.secret)] if key.secret else [])):
            if digest in keys and keys[digest].name != name:
                message = f"{name} has the same key as {keys[digest].name}; give each its own"
                loading.error(key.at(), message)
            keys[digest] = Key(name, key.team, key.expires)
    return keys


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def _read_keys_file(section: AuthSection, loading: Loading) -> dict[str, KeySection]:
    if section.keys_file is None:
        return {}
    try:
        node = loading.parse(section.keys_file)
    except OSError as error:
        loading.lack_file(section.at("keys_file"), section.source["keys_file"], error)
        return {}
    if node is None or is_null(node):
        return {}
    return KeysFile.read(Map(node.place, keys=node), loading).keys


def check_unambiguous(entries: Iterable[Auth], place: Place, loading: Loading) -> None:
    """A credential must go to exactly one entry of a route."""
    for one, other in combinations(entries, 2):
        if (memo := (check_unambiguous, one.name, other.name)) not in loading.memo:
            loading.memo[memo] = _overlap(one, other)
        if loading.memo[memo]:
            message = f"one credential could match both {one.name} and {other.name}"
            loading.error(place, f"{message}; keep one of them on this route")


def _overlap(one: Auth, other: Auth) -> bool:
    if isinstance(one, KeyAuth) and isinstance(other, KeyAuth):
        return not one.keys.keys().isdisjoint(other.keys)
    if isinstance(one, PassthroughAuth) and isinstance(other, PassthroughAuth):
        return one.prefix.startswith(other.prefix) or other.prefix.startswith(one.prefix)
    if isinstance(one, OAuth) and isinstance(other, OAuth) and one.mode == other.mode:
        return one.mode == "introspection" or one.issuer == other.issuer
    return False
