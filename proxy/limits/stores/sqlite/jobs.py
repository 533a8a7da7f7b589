"""Jobs in the file. A job has a follower while its `expires` is null."""

import sqlite3

import msgspec

from proxy import jsontext
from proxy.limits.job import Job
from proxy.limits.store import JOB_LEASE, Followed, JobWrite, stored_job
from proxy.limits.stores.sqlite import rows
from proxy.limits.stores.sqlite.books import Books

Held = dict[int, int]

_FOLLOWER = "substr(lease, 1, instr(lease, ':') - 1)"
_OPEN = "INSERT INTO jobs (id, caller, lease, held, record) SELECT $0, $1, $2, $3, $4 FROM given"
_UPDATE = """
    UPDATE jobs SET upstream_id = coalesce(upstream_id, $1), lease = $2, expires = $3, held = $4,
        record = $5
    FROM given WHERE jobs.id = $0
"""
_TAKE_SLOTS = "INSERT INTO job_slots SELECT $0, $1, $2 FROM given"
_FREE_SLOTS = "DELETE FROM job_slots WHERE (name, holder, job) IN (SELECT $0, $1, $2 FROM given)"


def open_all(db: sqlite3.Connection, opened: list[tuple[Job, Held]]) -> None:
    new = [(job.id, job.caller, job.lease, _text(held), job.record()) for job, held in opened]
    rows.write(db, _OPEN, new)
    rows.write(db, _TAKE_SLOTS, [(*slot, job.id) for job, _ in opened for slot in job.slots])


def write_all(
    db: sqlite3.Connection, writes: list[JobWrite], books: Books, now: float
) -> list[Held | None]:
    """What each job holds after its write, or None where the write is refused."""
    db.execute("DELETE FROM jobs WHERE expires <= ?", [now])
    asked = [(write.job.id, write.upstream_id) for write in writes]
    columns = "$0, lease, expires, held, json_extract(record, '$.settled_at')"
    found = rows.read(db, columns, "given JOIN jobs ON jobs.id = $0", asked)
    stored = {
        id: (lease, end, msgspec.json.decode(held, type=Held)) for id, lease, end, held, _ in found
    }
    settled = {id for id, *_, settled_at in found if settled_at}
    owners = dict(rows.read(db, "$1, jobs.id", "given JOIN jobs ON upstream_id = $1", asked))
    outcomes: list[Held | None] = []
    updates, freed = {}, []
    for write in writes:
        id, upstream_id = write.job.id, write.upstream_id
        lease, expires, held = stored.get(id, (None, now, {}))
        is_taken = owners.get(upstream_id, id) != id
        if expires is not None:
            outcomes.append(held if write.keep is not None and lease == write.lease else None)
            continue
        if (is_taken or id in settled) if write.takes_over else lease != write.lease:
            outcomes.append(None)
            continue
        outcomes.append(held := _reserve(write, held, books))
        if write.keep is not None:
            expires = now + write.keep
        if write.frees_slots:
            freed += [(*slot, id) for slot in write.job.slots]
        if is_taken:
            upstream_id = None
        elif upstream_id:
            owners[upstream_id] = id
        stored[id] = write.lease, expires, held
        updates[id] = id, upstream_id, write.lease, expires, _text(held), write.record
    rows.write(db, _UPDATE, list(updates.values()))
    rows.write(db, _FREE_SLOTS, freed)
    return outcomes


def _reserve(write: JobWrite, before: Held, books: Books) -> Held:
    held, reserved, job = dict(before), sum(before.values()), write.job
    missing = write.wanted - reserved
    for claim in write.claims:
        claim.left = claim.figure.amount - books.spent(claim)
        claim.is_full = missing > 0 and claim.left < missing
    is_short = any(claim.is_full for claim in write.claims)
    change = max(0, write.spent - reserved) if is_short else missing
    for day in [books.today] if change > 0 else sorted(held, reverse=True):
        credits = max(change, -held.get(day, 0))
        books.usage[job.team or "", job.caller, day] += credits
        for claim in write.claims:
            books.add(claim.counter, day, credits)
        held[day] = held.get(day, 0) + credits
        change -= credits
    for claim in write.claims:
        claim.left = claim.figure.amount - books.spent(claim)
        books.fill_in(claim)
    return {day: credits for day, credits in held.items() if credits}


def mark_alive(db: sqlite3.Connection, replica: str, now: float) -> None:
    db.execute("INSERT OR REPLACE INTO followers VALUES (?, ?)", [replica, now + JOB_LEASE])


def follow(db: sqlite3.Connection, replica: str, lease: str, now: float) -> list[Followed]:
    mark_alive(db, replica, now)
    # An expiry far ahead was written before the clock was set back.
    db.execute(
        "DELETE FROM followers WHERE expires <= ? OR expires > ?", [now, now + 2 * JOB_LEASE]
    )
    db.execute(
        "UPDATE jobs SET lease = ? WHERE expires IS NULL"
        f" AND {_FOLLOWER} NOT IN (SELECT replica FROM followers)",
        [lease],
    )
    source = f"given JOIN jobs ON expires IS NULL AND {_FOLLOWER} = $0"
    return [Followed(*row) for row in rows.read(db, "jobs.id, lease, cancel", source, [[replica]])]


def read(db: sqlite3.Connection, ids: list[str], now: float) -> list[Job]:
    columns = "$0, record, held, iif(expires IS NULL, lease, NULL), cancel"
    source = "given JOIN jobs ON jobs.id = $0 AND (expires IS NULL OR expires > $1)"
    return [stored_job(*row) for row in rows.read(db, columns, source, [(id, now) for id in ids])]


def running_ids(db: sqlite3.Connection, caller: str | None) -> list[str]:
    source = "given JOIN jobs ON expires IS NULL" + ("" if caller is None else " AND caller = $0")
    return [id for (id,) in rows.read(db, "jobs.id", source, [[caller]])]


def _text(held: Held) -> str:
    return jsontext.encode(held).decode()
