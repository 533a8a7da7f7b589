"""The store's interface, on Lua scripts."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Callable
from importlib.resources import files
from time import time
from typing import Any

import msgspec
from redis.exceptions import NoScriptError

from proxy import jsontext
from proxy.limits import periods
from proxy.limits.job import Job
from proxy.limits.store import (
    LONGEST_HOLD,
    OWED_FOR,
    Alert,
    Batch,
    Followed,
    Owed,
    Spend,
    StoreError,
    stored_job,
)
from proxy.limits.stores.redis import reports
from proxy.limits.stores.redis.batch import USAGE_DAYS, Answer, Encoder
from proxy.limits.stores.redis.keys import FORMAT, Keys
from proxy.limits.stores.redis.server import Client, Server
from proxy.policy.limits import Budget, JobSlots, Limit, Rate, Slots

JOBS_AT_ONCE = 200  # so that reading never holds the server long enough to fail a call
# Any number of callers may ask about jobs, but the client's pool refuses past 100 connections.
QUESTIONS_AT_ONCE = 8
MAX_QUEUEING = 5.0  # seconds, so that questions do not pile up at a server that hangs

Request = Callable[[Keys], dict[str, Any]]


def _source(*names: str) -> str:
    return "\n".join((files(__package__) / f"{name}.lua").read_text() for name in names)


class _Script:
    def __init__(self, *names: str) -> None:
        self.text = _source("common", *names)
        self.digest = hashlib.sha1(self.text.encode(), usedforsecurity=False).hexdigest()


class RedisStore:
    kinds = frozenset[type[Limit]]({Rate, Slots, Budget, JobSlots})
    patience = 0.2
    usage_days: int | None = USAGE_DAYS

    def __init__(self, url: str) -> None:
        self.replica = secrets.token_hex(8)
        self._server = Server(url)
        self._batches = _Script("counters", "writes", "batch")
        self._jobs = _Script("jobs")
        self._outbox = _Script("outbox")
        self._questions = asyncio.Semaphore(QUESTIONS_AT_ONCE)
        self._today = int(time() // periods.DAY)  # the server corrects it

    async def apply(self, batch: Batch) -> None:
        def request(keys: Keys) -> dict[str, Any]:
            return Encoder(batch, keys, self.replica, self._today).request()

        for _ in range(3):
            answer = msgspec.json.decode(await self._run(self._batches, request), type=Answer)
            self._today = answer.today
            if answer.outcome == "decided":
                answer.fill_in(batch)
                return
            if answer.outcome == "skipped" and (batch.is_abandoned or not batch.number):
                return
        raise StoreError(f"the store did not take a batch ({answer.outcome})")

    async def usage(self, days: range) -> AsyncIterator[list[Spend]]:
        await self.apply(Batch())  # checks the format, and reads the server's date
        kept = range(max(days.start, self._today - USAGE_DAYS), min(days.stop, self._today + 1))
        async for spends in reports.usage(self._server, kept):
            yield spends

    async def spent(self, limit: str, days: range) -> dict[str, int]:
        await self.apply(Batch())  # checks the format, and finds the prefix of our keys
        return await reports.spent(self._server, limit, days)

    async def follow(self, lease: str) -> list[Followed]:
        return [
            Followed(*row) for row in await self._ask_jobs("follow", lambda _: {"lease": lease})
        ]

    async def read_jobs(self, ids: list[str]) -> list[Job]:
        async def read(some: list[str]) -> list[Any]:
            return await self._ask_jobs(
                "read", lambda keys: {"rows": [(i, keys.job(i)) for i in some]}
            )

        parts = [ids[start : start + JOBS_AT_ONCE] for start in range(0, len(ids), JOBS_AT_ONCE)]
        return [stored_job(*row) for part in parts for row in await read(part)]

    async def running_ids(self, caller: str | None) -> list[str]:
        return await self._ask_jobs(
            "running_ids", lambda keys: {} if caller is None else {"key": keys.jobs_of(caller)}
        )

    async def id_of(self, upstream_id: str) -> str | None:
        found = await self._ask_jobs("id_of", lambda keys: {"key": keys.upstream_id(upstream_id)})
        return str(found[0]) if found else None

    async def ask_to_cancel(self, id: str, reason: str) -> bool:
        return bool(await self._ask_jobs("ask_to_cancel", lambda _: {"id": id, "reason": reason}))

    async def add_alerts(self, alerts: list[Alert]) -> None:
        def details(keys: Keys) -> dict[str, Any]:
            rows = [(keys.name(f"alert:{id}"), text, int(keep * 1000)) for id, text, keep in alerts]
            return {"rows": rows, "owed_for": int(OWED_FOR * 1000)}

        await self._ask_outbox("add", details)

    async def take_alert(self, hold: float) -> Owed:
        details = {"hold": int(hold * 1000), "longest_hold": int(LONGEST_HOLD * 1000)}
        return Owed(*await self._ask_outbox("take", lambda _: details))

    async def release_alerts(self, sent: str | None, hold: float) -> None:
        details = {"sent": sent or False, "hold": int(hold * 1000)}
        await self._ask_outbox("release", lambda _: details)

    async def warnings(self) -> list[str]:
        settings, found = await self._server.settings(), []
        if not settings.get("aof_enabled", True):
            found.append("the store forgets spend when it restarts; set appendonly yes there")
        if (eviction := settings.get("maxmemory_policy", "noeviction")) != "noeviction":
            found.append(
                f"the store has maxmemory-policy {eviction}, which deletes budgets when memory"
                " is short; set maxmemory-policy noeviction there"
            )
        return found

    async def close(self) -> None:
        await self._server.close()

    async def _ask_jobs(self, verb: str, details: Request) -> list[Any]:
        def request(keys: Keys) -> dict[str, Any]:
            return details(keys) | {"verb": verb, "jobs": keys.of_all_jobs()}

        # Following skips the queue, since our leases would lapse while it waited.
        run = self._run if verb == "follow" else self._run_in_turn
        # The client needs a current task, and a call has none.
        answer = await asyncio.create_task(run(self._jobs, request))
        return msgspec.json.decode(answer, type=list)

    async def _ask_outbox(self, verb: str, details: Request) -> list[Any]:
        def request(keys: Keys) -> dict[str, Any]:
            names = {"outbox": keys.name("outbox"), "held": keys.name("outbox-held")}
            return details(keys) | names | {"verb": verb}

        return msgspec.json.decode(await self._run(self._outbox, request), type=list)

    async def _run_in_turn(self, script: _Script, request: Request) -> bytes:
        try:
            async with asyncio.timeout(MAX_QUEUEING):
                await self._questions.acquire()
        except TimeoutError:
            raise StoreError("the store has too many questions about jobs waiting") from None
        try:
            return await self._run(script, request)
        finally:
            self._questions.release()

    async def _run(self, script: _Script, request: Request) -> bytes:
        async def work(client: Client) -> Any:
            keys = Keys(self._server.prefix)
            text = jsontext.encode(request(keys) | {"format": FORMAT, "replica": self.replica})
            arguments = len(keys.declared), *keys.declared, text
            try:
                return await client.evalsha(script.digest, *arguments)
            except NoScriptError:
                return await client.eval(script.text, *arguments)

        return bytes(await self._server.run(work))
