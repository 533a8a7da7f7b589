"""Finds the caller that a credential names. Only one auth entry ever judges a credential."""

import base64
from collections.abc import Awaitable
from hashlib import sha256
from math import inf
from time import time
from typing import Final

import msgspec

from proxy.auth.browser import check_host
from proxy.auth.caller import Caller, InvalidToken, IssuerError, Token
from proxy.auth.challenge import challenge
from proxy.auth.tokens import Tokens
from proxy.credentials import is_header_safe
from proxy.errors import Refusal, listing
from proxy.policy.auth import ANONYMOUS, KeyAuth, OAuth, PassthroughAuth
from proxy.policy.model import Policy, Route
from proxy.wire.messages import REPEAT, Request

_KEY_HEADERS: Final = (b"x-api-key", b"x-firecrawl-api-key")


class Authenticator:
    def __init__(self, policy: Policy, earlier: "Authenticator | None") -> None:
        self._public_url = policy.public_url
        # For each key entry, by digest: the caller, and when its key expires.
        self._keys = {
            name: {
                digest: (Caller(f"{name}/{key.name}", key.team, None, key.has_users), key.expires)
                for digest, key in entry.keys.items()
            }
            for name, entry in policy.auth.items()
            if isinstance(entry, KeyAuth)
        }
        # The digests of those keys that callers have shown, since hashing is slow. A look-up
        # compares bytes only where the hashes are equal, so its time tells nothing of a key.
        self._digests: dict[bytes, bytes] = {}
        # The keys that were removed or given an earlier expiry on disk, ahead of the next reload.
        # For each entry and digest, it has the moment at which the key ends.
        self.revoked: dict[tuple[str, bytes], float] = {}
        # Verified tokens outlive a reload, unless their entry changed.
        kept = {tokens.entry: tokens for tokens in earlier._tokens.values()} if earlier else {}
        self._tokens: dict[str, Tokens] = {
            name: kept.get(entry) or Tokens(entry)
            for name, entry in policy.auth.items()
            if isinstance(entry, OAuth)
        }

    def identify(
        self, route: Route, request: Request, path_key: bytes | None, address: str
    ) -> Caller | Awaitable[Caller]:
        """The caller, or an awaitable if the credential is a token that must be verified."""
        credential = _credential(route, request, path_key) if route.auth else None
        if credential is None:
            if not route.anonymous:
                raise _missing(route)
            check_host(request, self._public_url)
            return Caller(f"{ANONYMOUS}/{address}")
        known = self._digests.get(credential)
        digest = sha256(credential).digest() if known is None else known
        for entry in route.auth:
            if type(entry) is KeyAuth and (key := self._keys[entry.name].get(digest)) is not None:
                if known is None:
                    self._digests[credential] = digest
                caller, expires = key
                if expires is not None and expires <= time():
                    raise challenge(route, "invalid_token", "The API key has expired")
                if self.revoked and self.revoked.get((entry.name, digest), inf) <= time():
                    raise challenge(route, "invalid_token", "The API key has been revoked")
                return caller
        for keys in self._keys.values():
            if digest in keys:  # It is our key for another route, so no issuer may see it.
                raise unknown_credential(route)
        for entry in route.auth:
            if type(entry) is PassthroughAuth and credential.startswith(entry.prefix.encode()):
                return Caller(f"{entry.name}/{digest[:16].hex()}", None, _text(route, credential))
        if path_key is not None:
            raise unknown_credential(route)
        # Reading a JWT's issuer is slow, and is needed only where it could go to another entry.
        is_unambiguous = len(route.auth) == 1 or credential.count(b".") != 2
        for entry in route.auth:
            if type(entry) is OAuth and (is_unambiguous or entry.mode == "jwt"):
                token = self._tokens[entry.name].known(digest)
                if token is not None:
                    return _admit(route, token)
        return self._verify(route, credential, digest, address)

    def recognise(self, request: Request) -> Caller | None:
        """Whose API key a request bears, for the audit line of a call that reached no route."""
        if len(presented := set(_presented(request)[0])) != 1:
            return None
        digest = sha256(presented.pop()).digest()
        return next((keys[digest][0] for keys in self._keys.values() if digest in keys), None)

    async def _verify(self, route: Route, credential: bytes, digest: bytes, address: str) -> Caller:
        text = _text(route, credential)
        entry = _entry_for(route, text)
        if entry is None:
            raise unknown_credential(route)
        try:
            token = await self._tokens[entry.name].verify(
                text, digest, str(route.resource), address
            )
        except InvalidToken as cause:
            raise challenge(route, "invalid_token", f"The token {cause}") from None
        except IssuerError as trouble:
            message = f"The token cannot be checked now: the issuer {trouble}"
            raise Refusal(
                "UNAVAILABLE", message, rule=f"auth.{entry.name}", retry_after=2
            ) from None
        return _admit(route, token)


def _presented(request: Request) -> tuple[list[bytes], bool]:
    """The credentials in a request's headers, and whether it has one that is no bearer token."""
    headers, is_other_scheme = request.headers, False
    found: list[bytes] = []
    if (values := headers.get(b"authorization")) is not None:
        for value in values.split(REPEAT) if REPEAT in values else [values]:
            # The usual spelling is tried first, since that needs no copy.
            if value.startswith(b"Bearer ") or value[:7].lower() == b"bearer ":
                if token := value[7:].lstrip():
                    found.append(token)
            elif value.lower() not in (b"", b"bearer"):
                is_other_scheme = True
    for name in _KEY_HEADERS:
        if name in headers:
            found += filter(None, headers[name].split(REPEAT))
    return found, is_other_scheme


def _credential(route: Route, request: Request, path_key: bytes | None) -> bytes | None:
    found, is_other_scheme = _presented(request)
    if path_key:
        found.append(path_key)
    if len(found) > 1 and len(set(found)) > 1:
        raise challenge(route, "invalid_request", "The request has two different credentials")
    if not found and is_other_scheme:
        raise _missing(route)
    return found[0] if found else None


def _text(route: Route, credential: bytes) -> str:
    """The credential as text that is safe to put in a header or a form."""
    text = credential.decode("latin-1")
    if not is_header_safe(text) or " " in text:
        raise unknown_credential(route)
    return text


def _entry_for(route: Route, token: str) -> OAuth | None:
    """The entry that should verify a token. The unverified `iss` is used only to choose it."""
    try:
        _, payload, _ = token.split(".")
        issuer = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=dict).get("iss")
    except (ValueError, RecursionError, msgspec.DecodeError):
        issuer = None
    entries = [entry for entry in route.auth if isinstance(entry, OAuth)]
    signed = (entry for entry in entries if entry.mode == "jwt" and entry.issuer == issuer)
    opaque = (entry for entry in entries if entry.mode == "introspection")
    return next(signed, None) or next(opaque, None)


def _admit(route: Route, token: Token) -> Caller:
    if route.audience is None:
        if token.may_be_refresh:
            message = "The token may be a refresh token: the issuer gives it no type or audience"
            raise challenge(route, "invalid_token", message, "audience")
    elif route.audience.isdisjoint(token.audiences):
        message = f"The token's audience must be {listing(sorted(route.audience))}"
        raise challenge(route, "invalid_token", message, "audience")
    if not route.scopes <= token.scopes:
        message = f"The token needs these scopes: {listing(sorted(route.scopes))}"
        raise challenge(route, "insufficient_scope", message, "scopes")
    if token.lacks_team:
        message = "The token names none of the teams that may call"
        raise Refusal("FORBIDDEN", message, rule="team_claim")
    return token.caller


def _missing(route: Route) -> Refusal:
    return challenge(
        route, None, "A credential is needed; send Authorization: Bearer and your key or token"
    )


def unknown_credential(route: Route) -> Refusal:
    return challenge(route, "invalid_token", "The credential is not one that this route accepts")
