"""SIGKILL at random moments of the lives of jobs.

For a long run: JOB_KILLS=100 pytest -s -o faulthandler_timeout=0 tests/gateway/jobs/test_kills.py
"""

import itertools
import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from tests.gateway.jobs.conftest import Caller
from tests.gateway.jobs.forked import Forked
from tests.gateway.jobs.stand_in import id_of
from tests.support import jobs
from tests.support.programs import until
from tests.support.spending import Counters, limit, recorded

KILLS = int(os.environ.get("JOB_KILLS", "3"))
PRICE = 100_003  # of each start, and far above all real bills, so that a leak shows in the sum
PLENTY = 10**9


class Load:
    """Callers who start short crawls on any replica, and poll or cancel some of them."""

    def __init__(self, replicas):
        self.answered, self.unanswered, self.is_over = [], [], threading.Event()
        self._replicas, self._numbers = replicas, itertools.count()

    def run(self, seed):
        chance = random.Random(seed)
        with httpx.Client(headers={"X-Api-Key": "ann"}, timeout=30, trust_env=False) as http:
            while not self.is_over.wait(chance.uniform(0, 0.4)):
                with suppress(httpx.TransportError):
                    self._start_one(http, chance.choice(self._replicas).url, chance)

    def _start_one(self, http, base, chance):
        pages, pause = chance.randint(1, 6), chance.uniform(0, 0.4)
        url = f"https://example.com/{next(self._numbers)}?pages={pages}&slow={pause:.2f}&pdf=3@2"
        self.unanswered.append(url)
        reply = http.post(f"{base}/v2/crawl", json={"url": url, "limit": PRICE})
        if reply.status_code == 200:
            self.unanswered.remove(url)
            self.answered.append(id := reply.json()["id"])
            if method := chance.choice(["GET", "DELETE", None, None, None, None]):
                http.request(method, f"{base}/v2/crawl/{id}")


def kill_one(replicas, start_one, firecrawl, chance, waits):
    """If it `waits`, this gives the seconds until one of the victim's jobs is followed again."""
    place, looks = chance.randrange(len(replicas)), []
    if waits:
        job = until(lambda: start_witness(replicas[place]))
        firecrawl.on("GET", id_of(job), lambda seen: looks.append(time.monotonic()))
    time.sleep(chance.uniform(0, 1.5))
    replicas[place].kill()
    killed = time.monotonic()
    replicas[place] = start_one()
    since = killed if len(replicas) > 1 else time.monotonic()
    if not waits:
        return 0
    # A look of the victim's may still have been on its way.
    resumed = until(lambda: [each for each in looks if each > killed + 0.5])[0]
    firecrawl.http.delete(job)
    return resumed - since


def start_witness(replica):
    """A busy machine can make Redis miss its deadline, and then the start is not sent."""
    url = f"https://example.com/witness/{time.monotonic()}?pages=9999&slow=0.5"
    reply = Caller(replica).post("/v2/crawl", url=url, limit=PRICE)
    assert reply.status_code in (200, 503), reply.text
    return reply.status_code == 200 and f"/v2/crawl/{reply.json()['id']}"


def ends_in(replicas):
    """A kill may have cut a replica's last line short."""
    texts = [(each.folder / "stdout").read_bytes().rpartition(b"\n")[0] for each in replicas]
    lines = [json.loads(line) for text in texts for line in text.splitlines()]
    return [line for line in lines if "ended" in line]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_an_end_whose_line_never_left_the_process_is_audited_after_a_restart(
    serve, firecrawl, where, tmp_path
):
    text = jobs.policy(firecrawl, where, jobs=1)
    (folder := tmp_path / "stuck").mkdir()
    os.mkfifo(folder / "stdout")
    pipe = os.open(folder / "stdout", os.O_RDWR | os.O_NONBLOCK)
    with suppress(BlockingIOError):  # Fill it, so that the proxy can write nothing.
        while os.write(pipe, b"\n"):
            pass
    stuck = Forked(folder, text)
    try:
        caller = Caller(stuck.wait_until_serving())
        job = caller.crawl("pages=3")
        caller.ended(job)
        until(lambda: recorded(stuck) == 3)
        caller.crawl("pages=500&slow=9")  # The slot of the first job is free.
    finally:
        stuck.kill()
        os.close(pipe)
    line = Caller(serve(text)).end_of(job)
    assert (line["ended"], line["credits"], line["repeat"]) == ("completed", 3, True)


@pytest.mark.parametrize(("store", "count"), [("sqlite", 1), ("redis", 3)])
def test_no_kill_repeats_a_start_loses_a_job_or_leaks(
    serve, firecrawl, where, request, store, count
):
    text, chance, everyone = jobs.policy(firecrawl, where, PLENTY, 10**4), random.Random(1), []

    def start_one(_=None):
        everyone.append(proxy := serve(text))
        return proxy

    # A slow start makes kills land between the record of a job and that of its id.
    firecrawl.on("POST", "/v2/crawl", lambda seen: time.sleep(0.05))
    with ThreadPoolExecutor(3) as pool:
        replicas = [*pool.map(start_one, range(count))]
        load = Load(replicas)
        callers = [pool.submit(load.run, seed) for seed in range(2)]
        try:
            waits = [
                kill_one(replicas, start_one, firecrawl, chance, n % 5 == 0) for n in range(KILLS)
            ]
        finally:
            load.is_over.set()
        for each in callers:
            each.result()

    place = (
        request.getfixturevalue("redis").url
        if count > 1
        else everyone[0].folder.parent / "spend.db"
    )
    with closing(Counters(place)) as stored:
        until(lambda: not stored.run(stored.limiter.jobs.running()), 90)
        bills = {job["id"]: job["credits"] for job in jobs.jobs_at(firecrawl)}
        found = {id: job for id in bills if (job := stored.run(stored.limiter.jobs.find(id)))}
        budget = limit("credits", PLENTY, "day", name="budget")
        used = stored.used(budget, limit("jobs", 10**4, name="running"))

    starts = Counter(seen.json["url"] for seen in firecrawl.asked("POST", "/v2/crawl"))
    assert set(starts.values()) == {1}
    assert set(load.answered) <= set(found)
    assert {id: job.spent for id, job in found.items()} == {id: bills[id] for id in found}
    assert used == [recorded(replicas[0]), 0]
    # A start that was cut off before its id was stored keeps its list price.
    lost, rest = divmod(used[0] - sum(bills[id] for id in found), PRICE)
    assert rest == 0 and len(bills) - len(found) <= lost <= min(len(load.unanswered), 3 * KILLS)
    until(lambda: len({line["request_id"] for line in ends_in(everyone)}) == len(found) + lost)
    ends = ends_in(everyone)
    assert {(line["job"], line["credits"]) for line in ends if "job" in line} == {
        (id, bills[id]) for id in found
    }
    unmarked = Counter(line["request_id"] for line in ends if "repeat" not in line)
    assert set(unmarked.values()) == {1}
    assert Caller(replicas[-1]).ended(f"/v2/crawl/{load.answered[0]}")["completed"] >= 1
    print(
        f"{KILLS} kills, {len(found)} jobs settled on their bill, {lost} starts cut off,"
        f" {len(ends) - len(found) - lost} ends audited twice,"
        f" following resumed within {max(waits):.1f} s"
    )
