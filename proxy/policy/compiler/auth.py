"""Compiling auth entries, and the part of a route that says who may call."""

from proxy.credentials import digest_of
from proxy.errors import listing
from proxy.policy.auth import ANONYMOUS, ApiKey, Auth, KeyAuth, OAuth, PassthroughAuth
from proxy.policy.source.context import Context
from proxy.policy.source.document import Map, is_null
from proxy.policy.source.language import AuthSection, KeySection, KeysFile, RouteSection

_OAUTH_SETTINGS = ("issuer", "scope_claim", "team_claim", "teams")
_SETTINGS = {
    "api_key": ("keys", "keys_file"),
    "passthrough": ("prefix",),
    "jwt": (*_OAUTH_SETTINGS, "jwks_url"),
    "introspection": (
        *_OAUTH_SETTINGS,
        *("endpoint", "client_id", "client_secret", "bearer", "cache", "upstream_key_claim"),
    ),
}


def compile_auth(
    name: str, section: AuthSection, keys: dict[str, KeySection], context: Context
) -> Auth:
    if name == ANONYMOUS or "/" in name or name.startswith("@"):
        advice = f"use a name other than {ANONYMOUS}, with no / and no leading @"
        context.error(section.at(), f"{name} cannot name an auth entry; {advice}")
    if section.mode is None:
        return KeyAuth(name, {})
    known = _SETTINGS[section.mode]
    for key in section.readable(*AuthSection.model_fields):
        if key not in (*known, "mode"):
            context.error(
                section.at(key), f"mode {section.mode} has no {key}; use {listing(known)}"
            )
    if section.mode == "api_key":
        return KeyAuth(name, _by_digest(keys, context), section.keys_file)
    if section.mode == "passthrough":
        return PassthroughAuth(name, section.prefix)
    return _oauth(name, section, context)


def _oauth(name: str, section: AuthSection, context: Context) -> OAuth:
    if not section.has("issuer"):
        context.error(section.at(), "issuer is missing; give the URL that its tokens name as iss")
    if section.has("team_claim") != section.has("teams") or (
        section.team_claim and not section.teams and "teams" not in section.unread
    ):
        place = section.at(section.given("team_claim", "teams")[0])
        context.error(place, "team_claim and teams go together; give both, or neither")
    login = section.given("client_id", "client_secret", "bearer")
    is_one_way = login in (["client_id", "client_secret"], ["bearer"])
    if section.mode == "introspection" and not is_one_way:
        advice = "give client_id with client_secret, or bearer alone"
        context.error(section.at(), f"the proxy needs one way to sign in to the issuer; {advice}")
    return OAuth(
        name=name,
        mode=str(section.mode),
        issuer=section.issuer,
        url=section.jwks_url or section.endpoint,
        scope_claims=section.scope_claim,
        team_claim=section.team_claim,
        teams=section.teams,
        client_id=section.client_id,
        client_secret=section.client_secret,
        bearer=section.bearer,
        cache=section.cache,
        upstream_key_claim=section.upstream_key_claim,
    )


def read_keys(section: AuthSection, context: Context) -> dict[str, KeySection]:
    """An entry's keys by name, from the policy and from its keys file."""
    if section.mode != "api_key":
        return section.keys
    if not section.given("keys", "keys_file"):
        context.error(section.at(), "there are no keys; add keys or keys_file")
    filed = _read_keys_file(section, context)
    for name in filed.keys() & section.keys.keys():
        context.error(filed[name].at(), f"{name} is also a key in the policy; keep one")
    return section.keys | filed


def _by_digest(sections: dict[str, KeySection], context: Context) -> dict[bytes, ApiKey]:
    keys: dict[bytes, ApiKey] = {}
    for name, key in sections.items():
        if key.is_mapping and not key.given("sha256", "secret"):
            context.error(key.at(), f"{name} has no key; add sha256 or secret")
        if key.has("secret") and not key.secret:
            context.warn(key.at("secret"), f"the secret of {name} is empty, so it matches nothing")
        for digest in (*key.sha256, *([digest_of(key.secret)] if key.secret else [])):
            if digest in keys and keys[digest].name != name:
                message = f"{name} has the same key as {keys[digest].name}; give each its own"
                context.error(key.at(), message)
            keys[digest] = ApiKey(name, key.team, key.expires, key.users)
    return keys


def _read_keys_file(section: AuthSection, context: Context) -> dict[str, KeySection]:
    if section.keys_file is None:
        return {}
    try:
        node = context.parse(section.keys_file)
    except OSError as error:
        context.lack_file(section.at("keys_file"), section.source["keys_file"], error)
        return {}
    if node is None or is_null(node):
        return {}
    return KeysFile.read(Map(node.place, keys=node), context).keys


def advertised_scopes(route: RouteSection) -> frozenset[str]:
    return frozenset(route.scopes if route.advertised_scopes is None else route.advertised_scopes)
