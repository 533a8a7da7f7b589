"""Verifying a signed token with the issuer's published keys."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import Any

import jwt
import msgspec

from proxy.auth.caller import InvalidToken, IssuerError
from proxy.auth.issuer import Issuer
from proxy.policy.model import OAuth

KEYS_TTL = 300.0
FETCH_GAP = 1.0  # unknown key ids cost the issuer one request in this time, however many come
MAX_WAITING = 64

# Asymmetric only: with a shared secret, whoever can verify can also sign.
_ALGORITHMS = (
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
_TYPES = ("jwt", "at+jwt", "application/at+jwt")


class JwtVerifier:
    ttl = KEYS_TTL
    at_once = 4 * MAX_WAITING
    failures_per_second = 600

    def __init__(self, entry: OAuth) -> None:
        self._issuer = Issuer(entry, "jwks_uri")
        self._keys: list[dict[str, Any]] = []
        self._fresh_until = self._next_fetch_at = 0.0
        self._fetch: asyncio.Task[None] | None = None
        self._waiting = 0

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
        for key in await self._candidates(header.get("kid"), algorithm):
            with suppress(jwt.PyJWTError, ValueError, TypeError, msgspec.DecodeError):
                payload = jwt.api_jws.decode(token, jwt.PyJWK(key, algorithm), [algorithm])
                claims = msgspec.json.decode(payload, type=dict[str, Any])
                if "exp" not in claims:
                    raise InvalidToken("has no exp")
                return claims
        raise InvalidToken("is not signed by the issuer")

    async def _candidates(self, key_id: str | None, algorithm: str) -> list[dict[str, Any]]:
        if monotonic() > self._fresh_until:
            await self._refresh()
        elif not self._matching(key_id, algorithm):  # the issuer may have rotated its keys
            if self._waiting >= MAX_WAITING:
                raise IssuerError("has been asked about too many unknown keys")
            self._waiting += 1
            try:
                await self._refresh()
            finally:
                self._waiting -= 1
        return self._matching(key_id, algorithm)

    def _matching(self, key_id: str | None, algorithm: str) -> list[dict[str, Any]]:
        return [
            key
            for key in self._keys
            if key_id in (None, key.get("kid"))
            and key.get("alg", algorithm) == algorithm
            and key.get("use", "sig") == "sig"
        ]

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
        self._keys = [key for key in keys if isinstance(key, dict)]
        self._fresh_until = monotonic() + KEYS_TTL
