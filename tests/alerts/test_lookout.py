"""Which alerts are raised, and the outbox. Both stores must behave alike."""

import json
from types import SimpleNamespace

import pytest

from proxy.alerts.lookout import Lookout
from proxy.limits.store import Alert
from tests.limits.test_jobs import Replica
from tests.support.spending import limit

pytestmark = pytest.mark.parametrize("store", ["sqlite", "redis"])

BUDGET = limit("credits", 100, "day")


class Watched(Replica):
    def __init__(self, counters):
        super().__init__(counters)
        counters.limiter.watch.is_on = True
        self.store = counters.ledger.store
        self._lookout = Lookout(counters.ledger, self.jobs, counters.limiter.watch)

    def raised(self, at=(80, 100)):
        """The percentages in the outbox after a look, which empties it."""
        self.run(self._lookout.look(SimpleNamespace(limits={BUDGET.name: BUDGET}), at))
        found = []
        while message := self.run(self.store.take_alert(5)).message:
            found.append(json.loads(message)["percent"])
            self.run(self.store.release_alerts(message, 0))
        return found

    def spend(self, credits):
        self.counters.settle(self.admit(BUDGET, credits=1), credits)


@pytest.fixture
def one(open_counters):
    return Watched(open_counters())


def test_each_percentage_is_raised_once_a_period(one, open_counters, clock):
    for credits, expected in [(79, []), (1, [80]), (19, []), (5, [100])]:
        one.spend(credits)
        assert one.raised() == expected
    other = Watched(open_counters())
    other.admit(BUDGET, credits=2).refusal()
    assert other.raised() == []
    clock.set("2031-03-11T00:00")
    one.spend(100)
    assert one.raised() == [80, 100]


def test_what_calls_in_flight_have_reserved_raises_nothing(one, open_counters):
    other = Watched(open_counters())
    cheap, dear = one.admit(BUDGET, credits=45), other.admit(BUDGET, credits=50)
    one.spend(2)
    one.admit(BUDGET, credits=10).refusal()
    assert one.raised() == []
    one.counters.settle(cheap, 30)
    assert one.raised() == []
    other.counters.settle(dear, 48)
    other.usage()  # which sends its settlement
    assert one.raised() == [80]  # though this replica has had no call since


def test_a_refusal_reaches_100_only_where_that_is_asked_for(one):
    one.admit(BUDGET, credits=101)  # found full, but then made cheaper or sent elsewhere
    assert one.raised() == []
    one.admit(BUDGET, credits=101).refusal()
    assert one.raised(at=(50,)) == []
    one.admit(BUDGET, credits=101).refusal()
    assert one.raised() == [100]


@pytest.mark.parametrize("spent", [100, 95])
def test_an_oversized_call_does_not_use_up_the_alert_for_running_out(one, open_counters, spent):
    one.admit(BUDGET, credits=101).refusal()
    assert one.raised() == [100]
    other = Watched(open_counters())
    other.admit(BUDGET, credits=500).refusal()
    assert other.raised() == []
    one.spend(spent)
    one.admit(BUDGET, credits=6).refusal()
    assert one.raised() == [80, 100]
    other.admit(BUDGET, credits=6).refusal()
    assert other.raised() == []


def test_a_large_reservation_does_not_use_up_the_alert_for_running_out(one):
    job = one.open(BUDGET, credits=99)
    one.admit(BUDGET, credits=2).refusal()
    assert one.raised() == [100]
    one.run(one.jobs.retire(job, 5))
    one.spend(95)
    assert one.raised() == [80, 100]


def test_a_running_job_counts_for_what_it_has_spent_and_so_does_its_cancelling(one):
    job = one.open(BUDGET, credits=90)
    assert one.raised() == []
    job.spent = 85
    one.save(job)
    assert one.raised() == [80]
    room = one.reserve(job, 120)
    assert one.raised() == []
    one.jobs.note_cancelled(room.full)
    assert one.raised() == [100]


def test_one_replica_at_a_time_has_the_oldest_alert_until_its_hold_ends(one, open_counters, clock):
    other = Watched(open_counters())
    one.run(one.store.add_alerts([Alert("b", "first", 60), Alert("a", "second", 60)]))
    other.run(other.store.add_alerts([Alert("b", "again", 60)]))
    assert one.run(one.store.take_alert(20)) == (2, "first")
    assert other.run(other.store.take_alert(20)) == (2, None)
    one.run(one.store.release_alerts(None, 0.01))
    clock.advance(20)
    one.idle()  # Redis expires keys by its real clock
    assert other.run(other.store.take_alert(20)) == (2, "first")
    other.run(other.store.release_alerts("first", 0))
    assert one.run(one.store.take_alert(20)) == (1, "second")
