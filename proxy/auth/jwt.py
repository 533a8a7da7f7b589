"""Verifying a signed token with the issuer's published keys."""

import asyncio
import sys
from contextlib import suppress
from time import monotonic
from typing import Any

import jwt
import msgspec
from jwt.algorithms import OKPAlgorithm

from proxy.auth.caller import InvalidToken, IssuerError
from proxy.auth.issuer import Issuer
from proxy.policy.auth import OAuth

KEYS_TTL = 300.0
FETCH_GAP = 1.0  # unknown key ids cost the issuer one request in this time, however many come
MAX_UNKNOWN_KEYS = 64  # A rotation brings one new key id, however many tokens bear it.

_CURVES = ("Ed25519", "Ed448")  # newer names for EdDSA, each on one curve
# Asymmetric only: with a shared secret, whoever can verify can also sign.
_ALGORITHMS = (
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    *_CURVES,
)
_TYPES = ("jwt", "at+jwt", "application/at+jwt")

_jws = jwt.PyJWS()
for _curve in _CURVES:
    with suppress(ValueError):  # A later PyJWT may know the name.
        _jws.register_algorithm(_curve, OKPAlgorithm())


class JwtVerifier:
    ttl = KEYS_TTL
    # All tokens share one fetch of the keys, so any number may be verified at once.
    at_once = sys.maxsize
    asks_for_each = False
    failures_per_second = 600

    def __init__(self, entry: OAuth) -> None:
        self._issuer = Issuer(entry, "jwks_uri")
        self._keys: list[dict[str, Any]] = []
        self._fresh_until = self._next_fetch_at = 0.0
        self._fetch: asyncio.Task[None] | None = None
        self._sought: set[str | None] = set()  # the unknown key ids that wait for the fetch

    async def claims(self, token: str, resource: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, RecursionError):
            raise InvalidToken("is not a JWT") from None
        algorithm = header.get("alg")
        if algorithm not in _ALGORITHMS:
            raise InvalidToken("is not signed with an asymmetric algorithm")
        if str(header.get("typ", "jwt")).lower() not in _TYPES:
            raise InvalidToken("is not an access token")
        key_id, is_stale = header.get("kid"), monotonic() > self._fresh_until
        if is_stale:
            await self._refresh()
        claims = self._decode(token, key_id, algorithm)
        if claims is None and not is_stale and not self._has_key(key_id):
            await self._look_for(key_id)
            claims = self._decode(token, key_id, algorithm)
        if claims is None:
            raise InvalidToken("is not signed by the issuer")
        if "exp" not in claims:
            raise InvalidToken("has no exp")
        return claims

    def _has_key(self, key_id: str | None) -> bool:
        return key_id is not None and any(key.get("kid") == key_id for key in self._keys)

    def _decode(self, token: str, key_id: str | None, algorithm: str) -> dict[str, Any] | None:
        for key in self._keys:
            if key_id in (None, key.get("kid")) and _fits(key, algorithm):
                with suppress(jwt.PyJWTError, ValueError, TypeError, msgspec.DecodeError):
                    public = jwt.PyJWK(key, "EdDSA" if algorithm in _CURVES else algorithm).key
                    payload = _jws.decode(token, public, [algorithm])
                    return msgspec.json.decode(payload, type=dict[str, Any])
        return None

    async def _look_for(self, key_id: str | None) -> None:
        if key_id not in self._sought and len(self._sought) >= MAX_UNKNOWN_KEYS:
            raise IssuerError("has been asked about too many unknown keys")
        self._sought.add(key_id)
        try:
            await self._refresh()
        finally:
            self._sought.discard(key_id)

    async def _refresh(self) -> None:
        if self._fetch is None or self._fetch.done():
            self._fetch = asyncio.create_task(self._fetch_keys())
        await self._fetch

    async def _fetch_keys(self) -> None:
        await asyncio.sleep(max(0, self._next_fetch_at - monotonic()))
        self._next_fetch_at = monotonic() + FETCH_GAP
        status, document = await self._issuer.ask("GET")
        if status != 200 or not isinstance(keys := document.get("keys"), list):
            raise IssuerError(f"answered {status} and gave no keys")
        self._keys = [*filter(_is_for_verifying, keys)]
        self._fresh_until = monotonic() + KEYS_TTL


def _fits(key: dict[str, Any], algorithm: str) -> bool:
    """An issuer may call the algorithm EdDSA in one place, and by its curve in the other."""
    if algorithm in (*_CURVES, "EdDSA"):
        names = ("EdDSA", key.get("crv"))
        return algorithm in names and key.get("alg", algorithm) in names
    return bool(key.get("alg", algorithm) == algorithm)


def _is_for_verifying(key: object) -> bool:
    """A key that has `d`, its private half, is refused, since anyone could sign with it."""
    return isinstance(key, dict) and key.get("use", "sig") == "sig" and "d" not in key
