"""The tokens of one OAuth entry. Each is verified once, and failures are limited per second."""

import asyncio
import logging
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import time
from typing import Any, Protocol

from proxy.auth.caller import InvalidToken, IssuerError, Token
from proxy.auth.claims import read_claims
from proxy.policy.auth import OAuth

log = logging.getLogger(__name__)

MAX_VERIFIED = 50_000
MAX_REFUSED = 10_000
MAX_PENDING = 2_000
REFUSED_TTL = 10.0
# Seconds to wait for a turn. Without a bound, a queue behind an issuer that hangs would take
# minutes to drain.
MAX_WAIT = 3.0

Shown = tuple[bytes, str]  # a token's digest, and the resource at which it was shown


class Verifier(Protocol):
    ttl: float
    at_once: int
    asks_for_each: bool  # whether each new token costs the issuer a request
    failures_per_second: int  # from all addresses; one address gets a third

    async def claims(self, token: str, resource: str) -> dict[str, Any]: ...


class Tokens:
    def __init__(self, entry: OAuth) -> None:
        self.entry = entry
        self._verifier = _verifier_for(entry)
        # Two queues, so that a token that was good before never waits behind junk.
        self._newcomers = asyncio.Semaphore(self._verifier.at_once)
        self._renewals = asyncio.Semaphore(self._verifier.at_once)
        self._verified: OrderedDict[bytes, Token] = OrderedDict()
        self._refused: OrderedDict[Shown, tuple[float, str]] = OrderedDict()
        self._pending: dict[Shown, asyncio.Task[Token]] = {}
        self._failures: Counter[str | None] = Counter()  # this second, by address; None is the sum
        self._second = 0
        self._has_warned = False

    def known(self, digest: bytes) -> Token | None:
        token = self._verified.get(digest)
        return token if token is not None and time() < token.until else None

    async def verify(self, text: str, digest: bytes, resource: str, address: str) -> Token:
        if token := self.known(digest):
            return token
        shown = (digest, resource)
        until, cause = self._refused.get(shown, (0, ""))
        if time() < until:
            raise InvalidToken(cause)
        if shown not in self._pending:
            is_crowded = self._verifier.asks_for_each and len(self._pending) >= MAX_PENDING
            self._ration(digest, address, is_crowded)
            self._pending[shown] = asyncio.create_task(self._check(text, shown, address))
        return await self._pending[shown]

    async def _check(self, text: str, shown: Shown, address: str) -> Token:
        digest, resource = shown
        try:
            async with _turn(self._renewals if digest in self._verified else self._newcomers):
                self._ration(digest, address)
                token = await self._ask(text, resource, address)
        except InvalidToken as cause:
            self._verified.pop(digest, None)
            _remember(self._refused, shown, (time() + REFUSED_TTL, str(cause)), MAX_REFUSED)
            raise
        finally:
            del self._pending[shown]
        _remember(self._verified, digest, token, MAX_VERIFIED)
        return token

    async def _ask(self, text: str, resource: str, address: str) -> Token:
        try:
            claims = await self._verifier.claims(text, resource)
            self._has_warned = False
            return read_claims(self.entry, claims, self._verifier.ttl)
        except (InvalidToken, IssuerError) as cause:
            # Many can fail at once, and one address must not use up everyone's ration.
            if self._failures[address] < self._verifier.failures_per_second // 3:
                self._failures.update((address, None))
            if isinstance(cause, IssuerError) and not self._has_warned:
                self._has_warned = True
                log.warning("auth %s: the issuer %s", self.entry.name, cause)
            raise

    def _ration(self, digest: bytes, address: str, is_crowded: bool = False) -> None:
        """Only failures use up the ration, and a token that was good before needs none."""
        if (second := int(time())) != self._second:
            self._second = second
            self._failures.clear()
        most = self._verifier.failures_per_second
        is_spent = self._failures[None] >= most or self._failures[address] >= most // 3
        if (is_spent or is_crowded) and digest not in self._verified:
            raise IssuerError("has refused or failed on too many tokens just now")


@asynccontextmanager
async def _turn(queue: asyncio.Semaphore) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(MAX_WAIT):
            await queue.acquire()
    except TimeoutError:
        raise IssuerError("is too slow for the tokens that wait") from None
    try:
        yield
    finally:
        queue.release()


def _remember(table: OrderedDict[Any, Any], key: Any, value: Any, most: int) -> None:
    table[key] = value
    table.move_to_end(key)
    if len(table) > most:
        table.popitem(last=False)


def _verifier_for(entry: OAuth) -> Verifier:
    # Imported here: httpx and cryptography add 15 MB, which a proxy without OAuth is spared.
    if entry.mode == "jwt":
        from proxy.auth.jwt import JwtVerifier

        return JwtVerifier(entry)
    from proxy.auth.introspection import Introspector

    return Introspector(entry)
