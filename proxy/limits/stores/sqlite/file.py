"""Opening the file: its format, and the steps from each format to the next."""

import sqlite3
from pathlib import Path
from time import monotonic, sleep

from proxy.limits.store import BadStore

APPLICATION_ID = 0x46534352  # "FSCR"

_SUMS = (
    """CREATE TABLE {0} (
        {1} TEXT NOT NULL, {2} TEXT NOT NULL, day INTEGER NOT NULL, credits INTEGER NOT NULL,
        PRIMARY KEY ({1}, {2}, day)
    ) WITHOUT ROWID""",
    # Callers who never spend, such as guessers of keys, leave no row behind.
    """CREATE TRIGGER {0}_refunded AFTER UPDATE ON {0} WHEN new.credits <= 0 BEGIN
        DELETE FROM {0} WHERE ({1}, {2}, day) = (new.{1}, new.{2}, new.day);
    END""",
)
# For each format, the tables that it adds and the statements that make them. A new file takes
# every step, and an older one takes those that it lacks. Never edit a step that was released.
_STEPS: tuple[dict[str, list[str]], ...] = (
    {
        "budgets": [each.format("budgets", "name", "holder") for each in _SUMS],
        "usage": [each.format("usage", "team", "caller") for each in _SUMS],
    },
    {
        "in_flight": [
            """CREATE TABLE in_flight (
                name TEXT NOT NULL, holder TEXT NOT NULL, replica TEXT NOT NULL,
                credits INTEGER NOT NULL, expires REAL NOT NULL,
                PRIMARY KEY (name, holder, replica)
            ) WITHOUT ROWID""",
            """CREATE TRIGGER in_flight_landed AFTER INSERT ON in_flight WHEN new.credits = 0 BEGIN
                DELETE FROM in_flight
                WHERE (name, holder, replica) = (new.name, new.holder, new.replica);
            END""",
        ],
        "jobs": [
            """CREATE TABLE jobs (
                id TEXT NOT NULL PRIMARY KEY, upstream_id TEXT UNIQUE, caller TEXT NOT NULL,
                lease TEXT NOT NULL, cancel TEXT, expires REAL,
                held TEXT NOT NULL, record TEXT NOT NULL
            )""",
            "CREATE INDEX jobs_by_end ON jobs (expires, caller)",
        ],
        "job_slots": [
            """CREATE TABLE job_slots (
                name TEXT NOT NULL, holder TEXT NOT NULL, job TEXT NOT NULL,
                PRIMARY KEY (name, holder, job)
            ) WITHOUT ROWID"""
        ],
        "followers": [
            """CREATE TABLE followers (
                replica TEXT NOT NULL PRIMARY KEY, expires REAL NOT NULL
            ) WITHOUT ROWID"""
        ],
    },
)
FORMAT = len(_STEPS)


def open_to_write(path: Path, patience: float, now: float) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=patience, isolation_level=None)
    try:
        format_of(db, path)  # refuse a file that is not ours before anything writes to it
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        _switch_to_wal(db, monotonic() + patience)
        db.execute("PRAGMA synchronous = FULL")
        with db:  # one transaction, so a kill leaves the old format whole
            db.execute("BEGIN IMMEDIATE")
            if steps := _STEPS[format_of(db, path) :]:
                for step in steps:
                    for statements in step.values():
                        for statement in statements:
                            db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT}")
            db.execute("DELETE FROM in_flight WHERE expires < ?", [now])
    except BaseException:
        db.close()
        raise
    return db


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """The file's format, or 0 if it is new. Raises `BadStore` if this release cannot read it."""
    application, version, names = db.execute(
        "SELECT *, (SELECT group_concat(name, ' ') FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, names) == (0, 0, None):
        return 0
    if application != APPLICATION_ID:
        raise BadStore(f"the store {path} is not a firescreen ledger; choose another path")
    if not 1 <= version <= FORMAT:
        problem = f"has format {version}, and this release reads up to {FORMAT}"
        raise BadStore(f"the store {path} {problem}; upgrade it")
    if lost := {table for step in _STEPS[:version] for table in step} - {*(names or "").split()}:
        raise sqlite3.DatabaseError(f"it has no table {min(lost)}")
    return int(version)


def _switch_to_wal(db: sqlite3.Connection, deadline: float) -> None:
    """SQLite does not wait for this lock, so two processes that start together would clash."""
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or monotonic() > deadline:
                raise
        sleep(0.01)
