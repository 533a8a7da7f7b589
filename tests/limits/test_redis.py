"""The store that replicas share."""

import asyncio
import copy
import time
from contextlib import suppress

import pytest

from proxy.errors import Refusal
from proxy.limits.applicant import Applicant
from proxy.limits.claim import Claim
from proxy.limits.store import BadStore, StoreError
from proxy.limits.stores.redis import server
from proxy.limits.stores.redis.store import RedisStore
from tests.support.processes import ANY_PORT, firescreen
from tests.support.programs import until
from tests.support.spending import (
    Counters,
    Pending,
    arrive,
    hold,
    limit,
    policy,
    recorded,
    status,
)

EVERY_KIND = limit("rate", 9, "hour"), limit("concurrent", 9), limit("credits", 99, "month")


@pytest.fixture
def counters(redis):
    yield (counters := Counters(redis.url))
    redis.thaw()
    counters.close()


def held_call(proxy, upstream):
    """A call that holds its allowance, and the function that ends it."""
    release = hold(upstream)

    def refusals():
        return (proxy.folder / "stdout").read_text().count("UNAVAILABLE")

    def send(before):
        call = Pending(proxy, limit=50)
        until(lambda: upstream.seen or refusals() > before)
        if upstream.seen:
            return call, release
        return call.leave()  # a busy machine made Redis miss its deadline

    return until(lambda: send(refusals()))


def test_replicas_share_a_rate(serve, redis, upstream):
    replicas = [serve(policy("{rate: 10/hour}", redis.store)) for _ in range(3)]
    calls = [Pending(replicas[number % 3]) for number in range(60)]
    statuses = [call.reply().status for call in calls]
    assert statuses.count(200) == len(upstream.seen) <= 10
    assert statuses.count(200) == 10 or 503 in statuses
    until(lambda: all(status(replica) == 429 for replica in replicas))


def test_a_lease_lasts_as_long_as_its_replica(serve, redis, upstream):
    doomed, other = (serve(policy("{concurrent: 1}", redis.store)) for _ in range(2))
    call, release = held_call(doomed, upstream)
    [key] = redis.client.keys("firescreen:concurrent:*")
    [(lease, expires)] = redis.client.zrange(key, 0, -1, withscores=True)
    until(lambda: redis.client.zscore(key, lease) > expires)
    assert status(other) == 429
    doomed.kill()
    call.leave()
    release()
    until(lambda: status(other) == 200)


def test_a_call_waits_for_a_slot_that_another_replica_frees(serve, redis, upstream):
    one, other = (serve(policy("{concurrent: 1, wait: 60s}", redis.store)) for _ in range(2))
    call, release = held_call(one, upstream)
    waiting = arrive(other)
    release()
    assert call.reply().status == 200
    assert waiting.reply().status == 200 or "calls that need it get 503" in other.log
    until(lambda: not redis.client.keys("firescreen:concurrent:*"))


def test_a_frozen_server_gives_503_and_then_service_resumes(serve, redis, upstream):
    text = policy("{credits: 100/month}", redis.store)
    proxy = serve(text.replace("routes: {", "routes: {/free: *route, "))
    call, release = held_call(proxy, upstream)
    redis.freeze()
    release()
    assert call.reply().status == 200
    for refused in [call.reply() for call in [Pending(proxy) for _ in range(20)]]:
        assert (refused.status, refused.json["code"]) == (503, "UNAVAILABLE")
        assert refused.headers["Retry-After"] == "1"
    assert proxy.search("/free", key="ann").status_code == 200
    until(lambda: "calls that need it get 503" in proxy.log)
    redis.thaw()
    assert status(proxy) == 200
    assert len(upstream.seen) == 3
    until(lambda: recorded(proxy) == 6)


def test_a_refusal_does_not_wait_for_the_connection_to_give_up(redis, monkeypatch):
    monkeypatch.setattr(server, "TIMEOUT", 600)
    counters = Counters(redis.url)
    counters.ledger.store.patience = RedisStore.patience
    assert counters.ledger.store.patience < 0.25
    counters.sync()
    redis.freeze()
    for _ in range(3):
        with pytest.raises(Refusal, match="not available"):
            counters.admit(*EVERY_KIND, credits=9)
    redis.thaw()
    counters.ledger.store.patience = 60
    assert [claim.left for claim in counters.admit(*EVERY_KIND).claims] == [8, 8, 99]
    counters.close()


def test_our_own_backlog_is_not_held_against_the_server(counters):
    """A few passes of the loop take longer than a call may wait, and there are many batches."""
    counters.ledger.store.patience = 1
    rate = (limit("rate", 8000, "hour"),)

    async def crowd():
        calls = [
            counters.limiter.reserve(Applicant("keys/ann", None, ""), rate, (), 0)
            for _ in range(8000)
        ]
        admitted = asyncio.gather(*calls)
        for _ in range(5):
            await asyncio.sleep(0)
            time.sleep(0.6)
        return await admitted

    assert len(counters.run(crowd())) == 8000
    counters.ledger.store.patience = 60
    assert counters.used(*rate) == [8000]


@pytest.mark.parametrize("is_run", [True, False], ids=["answer lost", "batch delayed"])
def test_a_503_uses_no_allowance(counters, monkeypatch, is_run):
    store, strays = counters.ledger.store, []
    apply = store.apply

    async def fail_once(batch):
        monkeypatch.setattr(store, "apply", apply)
        claims = [claim for ticket in batch.tickets for claim in ticket.claims]
        # `deepcopy` cannot copy a compiled class, so it is given the copies of those.
        copies = {id(each): Claim(each.limit, each.holder, each.figure) for each in claims}
        strays.append(copy.deepcopy(batch, copies))
        if is_run:
            await apply(strays[0])
        raise StoreError("no answer")

    counters.settle(counters.admit(*EVERY_KIND, credits=9), 2)
    assert counters.used(*EVERY_KIND) == [1, 0, 2]
    monkeypatch.setattr(store, "apply", fail_once)
    with pytest.raises(Refusal, match="not available"):
        counters.admit(*EVERY_KIND, credits=9)
    assert counters.used(*EVERY_KIND) == [1, 0, 2]
    with suppress(StoreError):
        counters.run(apply(strays[0]))  # as when a frozen server reads an old connection
    assert counters.used(*EVERY_KIND) == [1, 0, 2]
    assert [spend.credits for spend in counters.usage()] == [2]


def test_a_batch_whose_connection_breaks_is_sent_again_and_counts_once(counters, monkeypatch):
    client = counters.ledger.store._server._client
    evalsha = client.evalsha

    async def break_once(*arguments):
        monkeypatch.setattr(client, "evalsha", evalsha)
        await evalsha(*arguments)
        raise ConnectionResetError

    monkeypatch.setattr(client, "evalsha", break_once)
    assert counters.admits(*EVERY_KIND, credits=9)
    assert counters.used(*EVERY_KIND) == [1, 1, 9]


@pytest.mark.parametrize("eviction", ["noeviction", "volatile-lru"])
def test_a_server_that_can_evict_budgets_is_named_at_start(serve, start_redis, eviction):
    redis = start_redis("--maxmemory-policy", eviction)
    proxy = serve(policy("{credits: 2/month}", redis.store))
    assert (f"has maxmemory-policy {eviction}" in proxy.log) == (eviction != "noeviction")


def test_old_days_of_a_budget_are_dropped(redis, counters):
    key, today = "firescreen:credits:credits:keys/ann", int(time.time() // 86400)
    redis.client.hset(key, mapping=dict.fromkeys(range(today - 200, today + 1), 1))
    assert counters.used(limit("credits", 9, "day")) == [1]
    assert sorted(map(int, redis.client.hkeys(key))) == [*range(today - 63, today + 1)]


def test_a_settlement_that_is_sent_again_counts_once(redis, counters, monkeypatch):
    budget = limit("credits", 99, "month")
    calls = [counters.admit(budget, credits=30) for _ in range(2)]
    apply, answers_lost = counters.ledger.store.apply, [1, 2]

    async def lose_answers(batch):
        await apply(batch)
        if answers_lost and answers_lost.pop():
            raise StoreError("no answer")

    monkeypatch.setattr(counters.ledger.store, "apply", lose_answers)
    counters.settle(calls[0], 20)
    until(lambda: counters.run(asyncio.sleep(0.02)) or not answers_lost)
    counters.settle(calls[1], 31)
    until(lambda: counters.run(asyncio.sleep(0.02)) or counters.ledger.is_up)
    assert counters.admit(budget).claims[0].left == 48
    assert sum(spend.credits for spend in counters.usage()) == 51


@pytest.mark.parametrize(("appendonly", "then"), [("yes", 402), ("no", 200)])
def test_service_resumes_after_a_restart_with_what_the_server_kept(
    serve, start_redis, appendonly, then
):
    redis = start_redis("--appendonly", appendonly, "--appendfsync", "always")
    proxy = serve(policy("{credits: 2/month}", redis.store))
    assert status(proxy) == 200
    assert ("forgets spend" in proxy.log) == (appendonly == "no")
    redis.kill()
    assert proxy.search(key="ann").status_code == 503
    redis.start()
    assert status(proxy) == then


def test_a_replica_may_start_before_its_store(serve, redis):
    redis.kill()
    proxy = serve(policy("{rate: 9/hour}", redis.store))
    assert proxy.search(key="ann").status_code == 503
    redis.start()
    assert status(proxy) == 200


def test_settlements_that_a_stop_loses_are_logged(serve, redis, upstream):
    proxy = serve(policy("{credits: 99/month}", redis.store))
    call, release = held_call(proxy, upstream)
    redis.kill()
    release()
    assert call.reply().status == 200
    assert proxy.stop() == 0
    assert "those calls keep their reservations" in proxy.log


def test_every_key_expires(redis, counters):
    counters.settle(counters.admit(*EVERY_KIND, credits=9), 2)
    began = time.monotonic()
    counters.admit(*EVERY_KIND, credits=9)
    lives = {key.split(b":")[1]: redis.client.pttl(key) for key in redis.client.scan_iter()}
    kinds = {b"format", b"replica", b"usage", b"rate", b"concurrent", b"credits", b"in-flight"}
    assert lives.keys() == kinds or time.monotonic() - began > 5
    assert -1 not in lives.values()
    assert lives[b"format"] > lives[b"usage"] > lives[b"credits"] > 31 * 86_400_000


def test_an_admission_is_one_round_trip(redis, counters):
    redis.client.config_resetstat()
    assert counters.admits(EVERY_KIND[0], EVERY_KIND[2], credits=2)
    commands = redis.client.info("commandstats")
    assert commands["cmdstat_evalsha"]["calls"] == 1
    assert redis.client.info("stats")["total_reads_processed"] <= 3  # two are this test's


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("SET firescreen:format 2", "it has format 2, and this release reads 1"),
        ("SET firescreen:format junk", "it has format junk"),
        ("LPUSH firescreen:format 1", "WRONGTYPE"),
    ],
)
def test_a_newer_or_damaged_store_stops_the_start_and_is_left_as_it_is(
    tmp_path, redis, command, complaint
):
    redis.client.execute_command(*command.split())
    before, path = redis.contents(), tmp_path / "policy.yaml"
    path.write_text(policy("{rate: 9/hour}", redis.store))
    for words in (["serve", path, "--listen", ANY_PORT, "--admin", ANY_PORT], ["usage", path]):
        done = firescreen(*words, env={"UPSTREAM": "http://127.0.0.1:9"})
        assert done.returncode == 1 and complaint in done.stderr, done.stderr
    assert redis.contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "SET firescreen:format 2",
        "SET firescreen:credits:credits:keys/ann 5",
        "HSET firescreen:credits:credits:keys/ann 99999 junk",
        "SET firescreen:rate:rate:keys/ann junk",
    ],
)
def test_damage_while_serving_refuses_calls_and_resets_nothing(redis, counters, command):
    redis.client.execute_command(*command.split())
    before = redis.contents()
    with pytest.raises(Refusal, match="not available"):
        counters.admit(*EVERY_KIND, credits=2)
    assert redis.contents() == before


def test_damaged_usage_is_named(redis, counters):
    redis.client.hset(key := f"firescreen:usage:{int(time.time() // 86400)}", "junk", 1)
    with pytest.raises(BadStore, match=key):
        counters.usage()
