"""The compiled entries of a policy's `auth`: each is one way for a caller to prove who it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

ANONYMOUS = "none"
USERS = "@user/"


def user_holder(caller: str, user: str) -> str:
    """The holder for an end user. It is unique: no entry starts with @, and `user` is escaped."""
    return f"{USERS}{caller}/{quote(user, safe='@')}"


def caller_of(holder: str) -> str:
    """The caller in what `user_holder` made. Any other holder is returned as it is."""
    return holder[len(USERS) :].rpartition("/")[0] if holder.startswith(USERS) else holder


class ApiKey(NamedTuple):
    name: str
    team: str | None
    expires: float | None
    has_users: bool


@dataclass(frozen=True)
class KeyAuth:
    name: str
    keys: Mapping[bytes, ApiKey] = field(hash=False, repr=False)  # by SHA-256 digest
    keys_file: Path | None = None
    mode: str = "api_key"

    @cached_property
    def services(self) -> list[str]:
        """The names of the keys that have end users."""
        return sorted({key.name for key in self.keys.values() if key.has_users})


@dataclass(frozen=True)
class PassthroughAuth:
    name: str
    prefix: str
    mode: str = "passthrough"


@dataclass(frozen=True, kw_only=True)
class OAuth:
    name: str
    mode: str  # jwt or introspection
    issuer: str
    url: str | None  # of the JWKS or the introspection endpoint; discovered if None
    scope_claims: tuple[str, ...]
    team_claim: str | None
    teams: tuple[str, ...]
    client_id: str
    client_secret: str = field(repr=False)
    bearer: str = field(repr=False)
    cache: float
    upstream_key_claim: str | None


Auth = KeyAuth | PassthroughAuth | OAuth


def brings_own_key(entry: Auth) -> bool:
    """Whether the entry's callers are served with a Firecrawl key of their own."""
    is_claimed = isinstance(entry, OAuth) and entry.upstream_key_claim is not None
    return is_claimed or isinstance(entry, PassthroughAuth)
