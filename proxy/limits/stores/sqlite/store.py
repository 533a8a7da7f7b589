"""One thread writes the file. Reading needs no lock, so it takes any other thread."""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import time
from typing import TypeVar

import msgspec

from proxy.limits.job import Job
from proxy.limits.store import Alert, BadStore, Batch, Followed, Owed, Spend, StoreError
from proxy.limits.stores.sqlite import file, jobs, outbox, reports
from proxy.limits.stores.sqlite.batch import apply
from proxy.policy.limits import Budget, JobSlots, Limit

T = TypeVar("T")

_HAS_USAGE, _HAS_JOBS = 1, 2  # the first format with each


class SqliteStore:
    kinds = frozenset[type[Limit]]({Budget, JobSlots})
    patience = 2.0
    usage_days: int | None = None

    def __init__(self, path: Path) -> None:
        self.replica = secrets.token_hex(8)
        self._path = path
        self._writer = ThreadPoolExecutor(1, "sqlite")
        self._db: sqlite3.Connection | None = None

    async def apply(self, batch: Batch) -> None:
        def work(db: sqlite3.Connection) -> None:
            if batch.is_abandoned:  # only a write shows that a full disk has room again
                db.execute(f"PRAGMA application_id = {file.APPLICATION_ID}")
            apply(db, batch, self.replica, time())

        await self._write(work)

    async def usage(self, days: range) -> AsyncIterator[list[Spend]]:
        with self._translated(), ExitStack() as closer:
            db = await asyncio.to_thread(self._open_to_read, _HAS_USAGE, closer)
            if db is not None:
                cursor = await asyncio.to_thread(
                    db.execute, reports.USAGE_BY_DAY, [days.start, days.stop]
                )
                while spends := await asyncio.to_thread(reports.next_day, cursor):
                    yield spends

    async def spent(self, limit: str, days: range) -> dict[str, int]:
        return dict(await self._read(_HAS_USAGE, lambda db: reports.spent(db, limit, days)))

    async def follow(self, lease: str) -> list[Followed]:
        def work(db: sqlite3.Connection) -> list[Followed]:
            if not db.execute("SELECT 1 FROM jobs WHERE expires IS NULL LIMIT 1").fetchone():
                return []  # an idle proxy writes nothing
            return jobs.follow(db, self.replica, lease, time())

        return await self._write(work)

    async def read_jobs(self, ids: list[str]) -> list[Job]:
        return await self._read(_HAS_JOBS, lambda db: jobs.read(db, ids, time()))

    async def running_ids(self, caller: str | None) -> list[str]:
        return await self._read(_HAS_JOBS, lambda db: jobs.running_ids(db, caller))

    async def id_of(self, upstream_id: str) -> str | None:
        query = "SELECT id FROM jobs WHERE upstream_id = ?"
        found = await self._read(_HAS_JOBS, lambda db: db.execute(query, [upstream_id]).fetchall())
        return str(found[0][0]) if found else None

    async def ask_to_cancel(self, id: str, reason: str) -> bool:
        update = "UPDATE jobs SET cancel = coalesce(cancel, ?) WHERE id = ? AND expires IS NULL"
        return await self._write(lambda db: db.execute(update, [reason, id]).rowcount == 1)

    async def add_alerts(self, alerts: list[Alert]) -> None:
        await self._write(lambda db: outbox.add(db, alerts, time()))

    async def take_alert(self, hold: float) -> Owed:
        return await self._write(lambda db: outbox.take(db, hold, time()))

    async def release_alerts(self, sent: str | None, hold: float) -> None:
        await self._write(lambda db: outbox.release(db, sent, hold, time()))

    async def warnings(self) -> list[str]:
        return []

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._writer, self._close)
        self._writer.shutdown()

    def _close(self) -> None:
        if self._db is not None:
            self._db.close()

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def transaction() -> T:
            with self._translated():
                db = self._db = self._db or file.open_to_write(self._path, self.patience, time())
                with db:
                    # The lock comes first, so another process cannot spend what this one reads.
                    db.execute("BEGIN IMMEDIATE")
                    return work(db)

        return await asyncio.get_running_loop().run_in_executor(self._writer, transaction)

    async def _read(self, since: int, work: Callable[[sqlite3.Connection], list[T]]) -> list[T]:
        def reading() -> list[T]:
            with self._translated(), ExitStack() as closer:
                db = self._open_to_read(since, closer)
                return [] if db is None else work(db)

        return await asyncio.to_thread(reading)

    def _open_to_read(self, since: int, closer: ExitStack) -> sqlite3.Connection | None:
        """None if the file is missing or older than format `since`. Reading never migrates it."""
        if not self._path.exists():
            return None
        address = f"{self._path.resolve().as_uri()}?mode=ro"
        db = sqlite3.connect(address, uri=True, check_same_thread=False)
        closer.callback(db.close)
        return db if file.format_of(db, self._path) >= since else None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise StoreError(f"the store {self._path} cannot be used: {error}") from None
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            advice = "restore it from a backup"
            raise BadStore(f"the store {self._path} is damaged ({error}); {advice}") from None
