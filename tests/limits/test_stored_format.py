"""Stores that an earlier release wrote, and stores that it still writes."""

import itertools
import signal
import subprocess
import sys

import pytest

from tests.limits.test_jobs import Replica
from tests.limits.test_sqlite import FORMAT_1, FORMAT_2, schema, write
from tests.support.programs import ROOT, need, until
from tests.support.spending import limit, policy, recorded, status

BUDGET = limit("credits", 50, "month", name="team budget", per="team")
USAGE = [
    ("2031-02-28", "red", "keys/ann", 50),
    ("2031-03-09", "red", "keys/ann", 30),
    ("2031-03-10", "", "keys/dan", 4),
    ("2031-03-10", "red", "keys/bob", 12),
]

# Opens a file, and is killed as its Nth statement begins.
DYING = """
import itertools, os, pathlib, signal, sqlite3, sys
from proxy.limits.stores.sqlite import file

def connect(*words, connect=sqlite3.connect, numbers=itertools.count(), **options):
    db = connect(*words, **options)
    db.execute("PRAGMA cache_size = 1")  # so that half-made changes reach the disk
    def trace(statement):
        if statement.startswith(("CREATE", "PRAGMA user_version", "COMMIT")):
            if next(numbers) == int(sys.argv[2]):
                os.kill(os.getpid(), signal.SIGKILL)
    db.set_trace_callback(trace)
    return db

sqlite3.connect = connect
file.open_to_write(pathlib.Path(sys.argv[1]), 10, 0)
"""


def load(redis, *names):
    text = "".join((ROOT / "tests" / "fixtures" / name).read_text() for name in names)
    commands = "\n".join(line for line in text.splitlines() if not line.startswith("#"))
    command = [need("redis-cli"), "-u", redis.url]
    subprocess.run(command, input=commands, text=True, check=True, capture_output=True)


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_store_of_format_1_still_counts(request, tmp_path, store, open_counters):
    if store == "sqlite":
        write(tmp_path / "spend.db", FORMAT_1)
    else:
        load(request.getfixturevalue("redis"), "ledger-format-1.redis")
    counters = open_counters()
    assert counters.usage() == USAGE
    assert counters.room(BUDGET, credits=2, team="red") == 4
    assert counters.room(BUDGET, credits=2, caller="keys/dan") == 23
    if store == "redis":
        assert counters.room(limit("rate", 5, "minute")) == 2
        assert counters.room(limit("concurrent", 2)) == 1


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_stored_jobs_are_taken_up(request, tmp_path, store, open_counters, clock):
    if store == "sqlite":
        write(tmp_path / "spend.db", FORMAT_2)
    else:
        load(
            request.getfixturevalue("redis"), "ledger-format-1.redis", "ledger-format-1-jobs.redis"
        )
    replica, slots = Replica(open_counters()), limit("jobs", 2)
    assert replica.usage() == USAGE
    assert replica.admit(BUDGET, credits=10, team="red").is_passing
    ended = replica.find("ended-id")
    assert (ended.has_ended, ended.caller, ended.stopped) == (True, "keys/dan", "over budget")
    assert [job.id for job in replica.running("keys/bob")] == ["aa01"]
    assert replica.follow() == [] and replica.used(slots, caller="keys/bob") == [1]
    clock.advance(1001)
    [job] = replica.follow()
    assert (job.user, job.completed, job.cancel_request) == ("u1", 3, "by an operator")
    assert replica.reserve(job, 15) == (3, None)
    replica.retire(job, 6)
    assert replica.used(BUDGET, slots, caller="keys/bob", team="red") == [38, 0]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_migration_survives_a_kill_at_each_step(tmp_path, open_counters):
    write(path := tmp_path / "spend.db", FORMAT_1)
    write(tmp_path / "new.db", FORMAT_2)
    before = schema(path)
    for step in itertools.count():
        done = subprocess.run([sys.executable, "-c", DYING, path, str(step)], cwd=ROOT)
        if done.returncode != -signal.SIGKILL:
            break
        assert schema(path) == before
    assert done.returncode == 0 and step > 6
    assert schema(path) == schema(tmp_path / "new.db")
    assert open_counters().usage() == USAGE


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_old_and_new_replicas_keep_one_budget(serve, serve_old, upstream, where):
    text = policy("{credits: 12/month}", where)
    old = serve_old(text)
    assert status(old) == 200
    new = serve(text)
    assert [status(each) for each in (new, old, new, old, new)] == [200] * 5
    refusals = [
        until(lambda p=p: (r := p.search(key="ann")).status_code == 402 and r) for p in (old, new)
    ]
    assert "UTC" not in refusals[0].text, "that is not the first release"
    assert len(upstream.seen) == 6 and recorded(new) == 12
