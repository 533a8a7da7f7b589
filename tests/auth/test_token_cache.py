"""Bounds that are too large or too long to reach through a socket, made small."""

import asyncio
from contextlib import suppress

import pytest

from proxy.auth import jwt, tokens
from proxy.auth.caller import InvalidToken, IssuerError
from tests.auth.support import HEAD

POLICY = (
    HEAD
    + """
auth:
  signed: {mode: jwt, issuer: {env: ISSUER}}
  asked: {mode: introspection, issuer: {env: ISSUER}, bearer: shared}
routes: {/a: {<<: *search, auth: [signed, asked]}}
"""
)


@pytest.fixture
def verifier(load_text, issuer, monkeypatch):
    for name, value in {"ISSUER": issuer.url, "UPSTREAM": issuer.url, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)

    def verifier(entry):
        cache = tokens.Tokens(load_text(POLICY).auth[entry])
        return lambda token: cache.verify(token, token.encode(), "resource", "address")

    return verifier


@pytest.mark.parametrize("active", [True, False])
def test_a_full_cache_forgets_its_oldest_verdict(verifier, issuer, monkeypatch, active):
    monkeypatch.setattr(tokens, "MAX_VERIFIED" if active else "MAX_REFUSED", 2)
    verify, (a, b, c) = verifier("asked"), (issuer.opaque(active=active) for _ in range(3))

    async def calls():
        for token in (a, b, c, b, c, a):
            with suppress(InvalidToken):
                await verify(token)

    asyncio.run(calls())
    assert [request["token"] for request in issuer.asked()] == [a, b, c, a]


def test_only_so_many_new_tokens_wait(verifier, issuer, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_PENDING", 2)
    verify = verifier("asked")

    async def calls():
        waiting = (verify(issuer.opaque()) for _ in range(3))
        return await asyncio.gather(*waiting, return_exceptions=True)

    assert [isinstance(each, IssuerError) for each in asyncio.run(calls())] == [False, False, True]


def test_old_keys_are_fetched_again_and_not_used_meanwhile(verifier, issuer, monkeypatch):
    monkeypatch.setattr(jwt, "KEYS_TTL", 0)
    monkeypatch.setattr(jwt, "FETCH_GAP", 0)
    verify = verifier("signed")

    async def calls():
        await verify(issuer.signed())
        issuer.documents["/keys"] = {}
        with pytest.raises(IssuerError):
            await verify(issuer.signed())
        issuer.documents["/keys"] = {"keys": []}
        with pytest.raises(InvalidToken):
            await verify(issuer.signed())

    asyncio.run(calls())
