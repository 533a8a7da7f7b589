"""Budgets that calls in flight have filled, and the calls that wait for them."""

import asyncio

import pytest

from proxy.limits import queue
from proxy.limits.applicant import Applicant
from proxy.limits.full import Full
from tests.support.programs import until
from tests.support.spending import limit

pytestmark = pytest.mark.parametrize("store", ["sqlite", "redis"])

BUDGET = limit("credits", 100, "month")


@pytest.fixture
def no_polling(monkeypatch):
    monkeypatch.setattr(queue, "POLL", 3600)


def applicant(patience=600):
    call = Applicant("keys/ann", None, "")
    call.patience = patience
    return call


async def queue_for(counters, call, credits):
    """As the gateway does: the reservation, or the last reason why there is none."""
    while True:
        try:
            return await counters.limiter.reserve(call, (BUDGET,), (), credits)
        except Full as full:
            if not await call.wait_in_queue():
                return full


async def lined_up(counters, *amounts):
    tasks = []
    for credits in amounts:
        tasks.append(asyncio.create_task(queue_for(counters, call := applicant(), credits)))
        while not call.is_queued:
            await asyncio.sleep(0.001)
    return tasks


def test_a_full_budget_says_what_fits_and_whether_that_will_pass(counters):
    counters.settle(counters.admit(BUDGET, credits=30), 30)
    counters.admit(BUDGET, credits=60)
    found = [counters.admit(BUDGET, credits=credits) for credits in (11, 70, 71)]
    assert [(full.affordable, full.is_passing) for full in found] == [
        (10, True),
        (10, True),
        (10, False),
    ]
    soon, late = found[0].refusal(), found[2].refusal()
    assert (soon.status, soon.retry_after) == (402, 1)
    assert "Calls in flight have reserved 60, and may use less; try again in 1 s" in soon.message
    assert late.retry_after > 86400 and "in flight" not in late.message


def test_every_limit_of_the_call_counts_towards_room_and_passing(counters):
    spent, shut = limit("credits", 25, "day", name="spent"), limit("rate", 0, "minute")
    counters.settle(counters.admit(spent, credits=20), 20)
    counters.admit(BUDGET, credits=92)
    full = counters.admit(BUDGET, spent, credits=9)
    assert (full.affordable, full.is_passing, full.refusal().rule) == (5, False, "limits.spent")
    full = counters.admit(BUDGET, shut, credits=9)
    assert (full.affordable, full.is_passing) == (None, False)


def test_calls_of_one_batch_see_each_other_in_flight(counters):
    async def together():
        return await asyncio.gather(*(queue_for(counters, applicant(0), 60) for _ in range(2)))

    assert counters.run(together())[1].is_passing


def test_another_replicas_calls_are_in_flight_until_they_settle(open_counters):
    one, other = open_counters(), open_counters()
    call = one.admit(BUDGET, credits=95)
    assert other.admit(BUDGET, credits=10).is_passing
    one.settle(call, 95)
    until(lambda: one.idle() or not other.admit(BUDGET, credits=10).is_passing)


@pytest.mark.parametrize("then", ["2031-03-10T12:00:06", "2031-03-10T11:00"])
def test_a_dead_replicas_calls_count_as_spent(open_counters, clock, then):
    other = open_counters()
    open_counters().admit(BUDGET, credits=95)
    dead = clock.counters.pop()  # its event loop stands still from here on
    clock.set(then)
    full = other.admit(BUDGET, credits=10)
    clock.counters.append(dead)
    assert (full.affordable, full.is_passing) == (5, False)


def test_a_live_replicas_long_call_stays_in_flight(open_counters, clock):
    one, other = open_counters(), open_counters()
    one.admit(BUDGET, credits=95)
    clock.advance(60_000)
    until(lambda: one.idle() or other.admit(BUDGET, credits=10).is_passing)


def test_a_settlement_wakes_the_calls_that_wait(counters, no_polling):
    held = counters.admit(BUDGET, credits=100).reservation

    async def scene():
        tasks = await lined_up(counters, 30, 30, 90)
        [claim] = await counters.limiter.read(applicant(), (BUDGET,))
        assert claim.waiting == 3
        held.settle(20)
        return await asyncio.wait_for(asyncio.gather(*tasks), 30)

    first, second, dear = counters.run(scene())
    assert not isinstance(first, Full) and not isinstance(second, Full)
    assert (dear.affordable, dear.is_passing) == (20, False)


def test_a_cheap_call_does_not_wait_behind_a_dear_one(counters, no_polling):
    small, large = (counters.admit(BUDGET, credits=each).reservation for each in (10, 90))

    async def scene():
        dear, cheap = await lined_up(counters, 50, 5)
        small.settle(0)
        assert not isinstance(await asyncio.wait_for(cheap, 30), Full) and not dear.done()
        large.settle(0)
        assert not isinstance(await asyncio.wait_for(dear, 30), Full)

    counters.run(scene())


def test_a_call_spends_its_patience_once(counters):
    counters.admit(BUDGET, credits=90)

    async def is_queued(call, credits):
        with pytest.raises(Full):
            await counters.limiter.reserve(call, (BUDGET,), (), credits)
        return call.is_queued

    async def scene():
        call = applicant(0.5)
        assert await is_queued(call, 50)
        assert (await queue_for(counters, call, 50)).is_passing
        assert not await is_queued(call, 20)
        (await queue_for(counters, call, 10)).settle(0)
        assert not await is_queued(call, 20)

    counters.run(scene())


@pytest.mark.parametrize("has_fallback", [False, True])
def test_an_upstreams_budget_is_waited_for_only_with_no_other_upstream(counters, has_fallback):
    counters.admit(BUDGET, credits=100)
    call = applicant()
    with pytest.raises(Full):
        counters.run(counters.limiter.reserve(call, (), (BUDGET,), 2, has_fallback=has_fallback))
    assert call.is_queued != has_fallback


def test_a_stop_sends_every_waiting_call_away(counters, no_polling):
    counters.admit(BUDGET, credits=100)

    async def scene():
        tasks = await lined_up(counters, 5, 5, 5)
        counters.limiter.close_queues()
        late = queue_for(counters, applicant(), 5)
        return await asyncio.wait_for(asyncio.gather(*tasks, late), 30)

    assert [type(each) for each in counters.run(scene())] == [Full] * 4
    assert counters.read(BUDGET)[0].waiting == 0
