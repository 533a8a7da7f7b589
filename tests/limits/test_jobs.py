"""Jobs in the store. Both stores must behave alike."""

import asyncio
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.errors import Refusal
from proxy.limits.full import Full
from proxy.limits.job import Job
from proxy.limits.jobs import KEEP, LeaseLost
from proxy.limits.store import StoreError
from proxy.wire import eager
from tests.support.programs import until
from tests.support.spending import limit

pytestmark = pytest.mark.parametrize("store", ["sqlite", "redis"])

BUDGET, TWO = limit("credits", 100, "day"), limit("jobs", 2)


class Replica:
    """The methods of `Jobs`, each run to its end, beside those of `Counters`."""

    def __init__(self, counters):
        self.counters, self.jobs = counters, counters.limiter.jobs

    def __getattr__(self, name):
        if not hasattr(self.jobs, name):
            return getattr(self.counters, name)
        return lambda *words, **more: self.counters.run(getattr(self.jobs, name)(*words, **more))

    def open(self, *limits, credits=10, caller="keys/ann", team=None, **record):
        """The job, or why there is no room."""
        where = {"upstream": "main", "operation": "crawl", "route": "/v2/crawl"}
        job = Job(caller=caller, team=team, **where, **record)
        call = self.counters.admit(*limits, credits=credits, caller=caller, team=team, job=job)
        if isinstance(call, Full):
            return call
        self.counters.settle(call, 0)
        return job


@pytest.fixture
def one(open_counters):
    return Replica(open_counters())


@pytest.fixture
def other(open_counters):
    return Replica(open_counters())


def lose_an_answer(replica, monkeypatch):
    store = replica.ledger.store
    apply = store.apply

    async def apply_and_fail(batch):
        await apply(batch)
        if batch.writes:
            monkeypatch.setattr(store, "apply", apply)
            raise StoreError("no answer")

    monkeypatch.setattr(store, "apply", apply_and_fail)


def test_opening_takes_slots_and_credits_and_writes_the_record(one, other):
    job = one.open(BUDGET, TWO, credits=30, team="red", user='é "u"\n', tool="firecrawl_crawl")
    assert other.used(BUDGET, TWO) == [30, 1]
    [seen] = other.running()
    assert seen.record() == job.record()
    assert (seen.user, seen.reserved, seen.upstream_id) == ('é "u"\n', 30, None)
    assert [(each.limit, each.holder, each.amount) for each in seen.budgets] == [
        ("credits", "keys/ann", 100)
    ]
    assert other.usage() == [("2031-03-10", "red", "keys/ann", 30)]


def test_a_start_gets_all_of_its_limits_or_none(one):
    rate, slots = limit("rate", 9, "hour"), limit("concurrent", 1)
    limits = BUDGET, TWO, rate, slots
    assert one.open(*limits, credits=101).refusal().code == "BUDGET_EXHAUSTED"
    assert one.open(*limits, limit("rate", 0, "day", name="shut")).affordable is None
    one.open(*limits), one.open(*limits)
    refusal = one.open(*limits).refusal()
    assert refusal.code == "RATE_LIMITED" and "2 jobs at once per caller" in refusal.message
    assert one.used(*limits) == [20, 2, 2, 0]
    assert len(one.running()) == 2


def test_only_a_start_counts_against_a_jobs_limit(one):
    assert one.admits(limit("jobs", 0))


def test_a_jobs_credits_are_spent_rather_than_in_flight(one):
    one.open(BUDGET, credits=95)
    assert not one.admit(BUDGET, credits=10).is_passing


def test_a_job_under_no_limit_is_recorded_too(one):
    job = one.open(credits=0)
    assert one.reserve(job, 500) == (None, None)
    one.retire(job, 7)
    assert one.usage() == [("2031-03-10", "", "keys/ann", 7)]


def test_a_job_is_found_by_the_upstreams_id_until_its_record_expires(one, other, clock):
    job, brief = one.open(BUDGET), one.open(BUDGET)
    assert other.find("abc") is None
    assert one.started(job, "AbC") and one.started(brief, "brief")
    assert other.find("aBc").id == job.id and not other.find("abc").has_ended
    job.status, job.stopped, job.pages_read = "cancelled", "over budget", 2**60
    one.retire(job, 4)
    one.retire(brief, 4, keep=0.01)
    clock.advance(int(KEEP - 60) * 1000)
    ended = other.find("abc")
    assert ended.has_ended and (ended.spent, ended.stopped) == (4, "over budget")
    assert ended.pages_read == 2**60
    until(lambda: other.find("brief") is None)
    assert one.started(one.open(BUDGET), "brief")


def test_an_id_never_passes_to_another_owner(one):
    first, second = one.open(), one.open(caller="keys/bob")
    assert one.started(first, "same") and one.started(first, "same")
    assert not one.started(second, "SAME")
    one.retire(second, 0, keep=0)
    assert one.find("same").caller == "keys/ann"


def test_running_jobs_are_listed_for_all_or_for_one_caller(one, other):
    callers = ["keys/ann", "keys/bob", "keys/ann", "keys/ann"]
    jobs = [one.open(caller=caller, opened_at=n) for n, caller in enumerate(callers)]
    one.retire(jobs.pop(), 0)
    assert [job.id for job in other.running()] == [job.id for job in jobs]
    assert [job.id for job in other.running("keys/ann")] == [jobs[0].id, jobs[2].id]
    assert other.running("keys/eve") == []


def test_a_reservation_is_raised_only_if_every_budget_has_room(one):
    job = one.open(BUDGET, limit("credits", 60, "month", name="tight"))
    assert one.reserve(job, 50) == (10, None)
    grant = one.reserve(job, 61)
    assert (grant.left, grant.full.claim.limit.name) == (10, "tight")
    assert not grant.full.is_passing
    assert (job.reserved, one.used(BUDGET)) == (50, [50])
    assert one.reserve(job, 60) == (0, None)
    assert one.reserve(job, 5) == (55, None)


def test_what_is_billed_already_is_reserved_even_past_the_budget(one):
    job = one.open(BUDGET)
    job.spent = 130
    assert one.reserve(job, 150).full is not None
    assert (job.reserved, one.used(BUDGET)) == (130, [130])
    assert one.reserve(job, 0) == (0, None) and job.reserved == 130


def test_a_raise_knows_when_calls_in_flight_are_in_its_way(one, other):
    job = one.open(BUDGET)
    other.admit(BUDGET, credits=85)
    assert one.reserve(job, 100).full.is_passing
    assert not one.reserve(job, 101).full.is_passing


def test_a_job_keeps_the_figure_that_it_started_with(one):
    job = one.open(BUDGET)
    assert not one.admits(limit("credits", 10, "month"), credits=1)
    assert one.reserve(job, 100).full is None


@pytest.mark.parametrize(("cost", "days"), [(170, [100, 70]), (120, [100, 20]), (40, [40])])
def test_a_job_that_passes_midnight_draws_on_the_new_day(one, clock, cost, days):
    job = one.open(BUDGET, credits=100)
    assert one.reserve(job, 101).full is not None
    clock.set("2031-03-11T00:00:01")
    assert one.reserve(job, 150) == (50, None)
    one.retire(job, cost)
    assert [spend.credits for spend in one.usage()] == days
    assert one.used(BUDGET) == [sum(days[1:])]
    assert one.used(limit("credits", 999, "month")) == [cost]


def test_a_job_is_settled_once(one):
    job = one.open(BUDGET, TWO, credits=50)
    one.retire(job, 20)
    for again in (one.retire, one.reserve):
        with pytest.raises(LeaseLost):
            again(job, 70)
    assert not one.started(job, "late")
    assert (one.used(BUDGET, TWO), one.running(), one.follow()) == ([20, 0], [], [])


def test_writes_whose_answers_are_lost_count_once(one, monkeypatch):
    job = one.open(BUDGET, TWO)
    for write, credits in ((one.reserve, 60), (one.retire, 45)):
        lose_an_answer(one, monkeypatch)
        with pytest.raises(StoreError):
            write(job, credits)
        write(job, credits)
        assert one.used(BUDGET) == [credits] == [job.reserved]
    assert one.usage() == [("2031-03-10", "", "keys/ann", 45)]


def test_a_job_that_the_store_opens_too_late_leaves_nothing(one, monkeypatch):
    store, rate = one.ledger.store, limit("rate", 1, "day")
    apply, is_refused = store.apply, asyncio.Event()

    async def slowly(batch):
        await is_refused.wait()
        await apply(batch)

    monkeypatch.setattr(store, "apply", slowly)
    store.patience = 0.02
    with pytest.raises(Refusal, match="not available"):
        one.open(BUDGET, TWO, rate)
    store.patience = 60
    is_refused.set()
    assert (one.used(BUDGET, TWO, rate), one.running(), one.usage()) == ([0, 0, 0], [], [])


def test_a_live_replica_keeps_its_jobs(one, other, clock):
    job = one.open()
    for _ in range(5):
        clock.advance(1900)
        assert other.follow() == []
        assert one.follow() == [job]


@pytest.mark.parametrize("silence", [2001, -3_600_000], ids=["death", "clock set back"])
def test_one_replica_takes_over_and_the_stale_one_is_fenced_off(
    one, other, open_counters, clock, silence
):
    job, third = one.open(BUDGET, TWO), Replica(open_counters())
    one.started(job, "abc")
    job.completed = 7
    one.save(job)
    clock.advance(silence)
    [adopted] = other.follow()
    assert (adopted.upstream_id, adopted.completed, adopted.reserved) == ("abc", 7, 10)
    assert one.jobs.was_opened_here(job) and not other.jobs.was_opened_here(adopted)
    assert third.follow() == [] and other.follow() == [adopted]
    for write in (one.reserve, one.retire):
        with pytest.raises(LeaseLost):
            write(job, 99)
    assert one.follow() == []
    other.retire(adopted, 12)
    with pytest.raises(LeaseLost):
        one.retire(job, 99)
    assert one.used(BUDGET, TWO) == [12, 0]


def test_a_job_that_comes_back_is_read_afresh(one, other, clock):
    stale = one.open()
    clock.advance(2001)
    [adopted] = other.follow()
    adopted.completed = 9
    other.save(adopted)
    clock.advance(2001)
    [fresh] = one.follow()
    assert fresh.completed == 9
    with pytest.raises(LeaseLost):
        one.save(stale)


def test_a_copy_cannot_be_written(one, other):
    one.started(job := one.open(BUDGET), "abc")
    for replica in (one, other):
        with pytest.raises(LeaseLost):
            replica.retire(replica.find("abc"), 0)
    assert one.follow() == [job]


def test_a_start_that_is_answered_late_takes_its_job_back(one, other, clock):
    job = one.open(BUDGET)
    clock.advance(2001)
    [adopted] = other.follow()
    assert one.started(job, "abc")
    with pytest.raises(LeaseLost):
        other.retire(adopted, 10)
    assert (other.follow(), one.follow()) == ([], [job])


def test_another_process_asks_the_follower_to_cancel(one, other):
    job = one.open()
    [seen] = other.running()
    assert other.ask_to_cancel(seen, "by an operator") and other.ask_to_cancel(seen, "again")
    one.save(job)
    assert one.follow() == [job] and job.cancel_request == "by an operator"
    one.retire(job, 0)
    assert not other.ask_to_cancel(seen, "too late")


def test_writes_of_one_batch_share_a_budget(one):
    jobs = [one.open(BUDGET, credits=0) for _ in range(5)]

    async def together():
        return await asyncio.gather(*(one.jobs.reserve(job, 30) for job in jobs))

    assert [grant.full is None for grant in one.run(together())] == [True] * 3 + [False] * 2


def test_a_call_needs_no_task_to_use_jobs(one):
    job = one.open()

    async def call(outcome):
        await one.jobs.started(job, "abc")
        await one.jobs.ask_to_cancel(await one.jobs.find("abc"), "by its owner")
        outcome.set_result(await one.jobs.running())

    async def scene():
        loop = asyncio.get_running_loop()
        loop.call_soon(eager.run, call(outcome := loop.create_future()))
        return await asyncio.wait_for(outcome, 30)

    assert [each.cancel_request for each in one.run(scene())] == ["by its owner"]


def test_a_cancelled_follower_leaves_the_rest_of_its_batch_alone(one):
    jobs = [one.open(BUDGET), one.open(BUDGET)]

    async def scene():
        cancelled, kept = (asyncio.create_task(one.jobs.reserve(job, 20)) for job in jobs)
        await asyncio.sleep(0)
        cancelled.cancel()
        return await kept

    assert one.run(scene()).full is None


def test_any_lives_of_jobs_leave_their_costs_and_no_slot(one, other, clock):
    callers, slots = (f"keys/{number}" for number in itertools.count()), limit("jobs", 3)
    verbs = st.sampled_from(["open", "open", "reserve", "reserve", "settle", "die", "midnight"])

    @settings(max_examples=25)
    @given(st.lists(st.tuples(verbs, st.integers(0, 70)), min_size=5, max_size=20))
    def check(steps):
        caller, replicas, jobs, costs = next(callers), [one, other], [], 0
        for verb, credits in steps:
            live, [today] = replicas[0], one.used(BUDGET, caller=caller)
            if verb == "open":
                job = live.open(BUDGET, slots, credits=credits, caller=caller)
                fits = len(jobs) < 3 and (not credits or today + credits <= 100)
                assert isinstance(job, Job) == fits
                jobs += [job] * fits
            elif verb == "reserve" and jobs:
                more = credits - (job := jobs[credits % len(jobs)]).reserved
                assert (live.reserve(job, credits).full is None) == (
                    more <= 0 or today + more <= 100
                )
            elif verb == "settle" and jobs:
                live.retire(jobs.pop(), credits)
                costs += credits
            elif verb in ("die", "midnight"):
                clock.advance(2001 if verb == "die" else 86_400_000)
                replicas.reverse()
                ids, jobs = {job.id for job in jobs}, replicas[0].follow()
                assert {job.id for job in jobs} == ids
                jobs.sort(key=lambda job: job.opened_at)
        for job in jobs:
            replicas[0].retire(job, 0)
        assert sum(spend.credits for spend in one.usage() if spend.caller == caller) == costs
        assert one.used(slots, caller=caller) == [0]

    check()


def test_a_settled_job_holds_only_its_cost_and_is_followed_until_it_is_retired(one, other, clock):
    one.started(job := one.open(BUDGET, TWO), "abc")
    one.settle(job, 7)
    assert (other.used(BUDGET, TWO), other.running(), other.running("keys/ann")) == ([7, 0], [], [])
    assert other.find("abc").has_ended
    clock.advance(2001)
    [adopted] = other.follow()
    assert (adopted.has_ended, adopted.spent, adopted.settled_at) == (True, 7, job.settled_at)
    other.settle(adopted, 7)
    other.retire(adopted, 7)
    assert (other.follow(), other.used(BUDGET, TWO), one.find("abc").spent) == ([], [7, 0], 7)


def test_a_start_that_is_answered_late_cannot_reopen_a_settled_job(one, other, clock):
    job = one.open(BUDGET, TWO)
    clock.advance(2001)
    [adopted] = other.follow()
    other.settle(adopted, 10)
    assert not one.started(job, "abc")
    assert (other.follow(), other.used(BUDGET, TWO)) == ([adopted], [10, 0])
