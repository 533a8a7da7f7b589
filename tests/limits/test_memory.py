"""What a flood of callers or queries can take."""

import sys
import tracemalloc

import pytest

from proxy import jsontext
from proxy.firecrawl.operations.papers import Papers
from proxy.firecrawl.operations.search import Search
from proxy.gateway import cache
from proxy.limits import memory
from proxy.limits.claim import claim_on
from tests.support.spending import limit

MILLION = 1_000_000


def take(counters, one, caller):
    return counters.take([claim_on(one, caller, None, "")])


def test_a_million_callers_push_nobody_out():
    counters, rate = memory.Memory(), limit("rate", 2, "day")
    assert all(take(counters, rate, caller) for caller in ["own/spent", "own/spent", "own/half"])
    before = sys.getallocatedblocks()
    admitted = sum(take(counters, rate, f"own/{number}") for number in range(MILLION))
    assert admitted == memory.MAX_HOLDERS - 2
    assert sys.getallocatedblocks() - before < 10 * memory.MAX_HOLDERS
    assert not take(counters, rate, "own/spent")
    assert [take(counters, rate, "own/half") for _ in range(2)] == [True, False]
    assert take(counters, rate, "keys/newcomer")


@pytest.mark.parametrize("store", ["memory"])
def test_idle_callers_make_room_behind_those_of_another_entry(clock):
    counters, rate = memory.Memory(), limit("rate", 1, "minute")
    crowd = range(memory.MAX_HOLDERS)
    assert all(take(counters, rate, f"{entry}/{n}") for entry in "ab" for n in crowd)
    assert not take(counters, rate, "b/new")
    clock.advance(61_001)
    assert take(counters, rate, "b/new")


def test_callers_who_are_refused_or_done_leave_nothing_behind():
    counters = memory.Memory()
    rate, slots, shut = limit("rate", 9, "day"), limit("concurrent", 1), limit("concurrent", 0)
    before = sys.getallocatedblocks()
    for caller in (f"own/{number}" for number in range(20_000)):
        assert not counters.take([claim_on(each, caller, None, "") for each in (rate, shut)])
        claim = claim_on(slots, caller, None, "")
        assert counters.take([claim])
        counters.release(claim)
    assert sys.getallocatedblocks() - before < 2_000


def shared(body, shape=Search.shape):
    found = shape.read(jsontext.encode({"success": True} | body))
    return cache.Shared(shape.second_hand(found), 2, 0.0)


def web(count, url="https://a.test/", text=""):
    return {"data": {"web": [{"url": f"{url}{n}", "markdown": text} for n in range(count)]}}


def key(query, own_key=None):
    return "/v2/search", ("red",), own_key, jsontext.encode_sorted([{"query": query}])


def test_a_million_queries_stay_within_the_bound():
    kept, one, before = cache.Cache(), shared({"data": {}}), sys.getallocatedblocks()
    kept.keep(key("popular"), shared(web(1)))
    for number in range(MILLION):
        kept.keep(("/v2/search", None, None, b"%07d" % number), one)
        if number % 10_000 == 0:
            assert kept.get(key("popular"), float("inf"))
    assert cache.MAX_BYTES * 0.99 < kept.size <= cache.MAX_BYTES
    assert sys.getallocatedblocks() - before < MILLION // 2
    assert not kept.get(("/v2/search", None, None, b"0000000"), float("inf"))


def test_one_huge_reply_is_not_kept_and_a_fresh_reply_replaces_a_stale_one():
    kept = cache.Cache()
    kept.keep(key("a"), shared(web(1)))
    size = kept.size
    kept.keep(key("a"), shared(web(1)))
    kept.keep(key("b"), shared(web(1, text="x" * cache.MAX_REPLY)))
    assert kept.size == size
    assert not kept.get(key("b"), float("inf"))


@pytest.mark.parametrize(
    ("body", "query", "own_key"),
    [
        pytest.param(web(1), "", 0, id="one hit"),
        pytest.param(web(100), "", 0, id="many hits"),
        pytest.param(web(10, text="x" * 5_000), "", 0, id="pages"),
        pytest.param(web(10, text="x" * 7_000), "", 0, id="longer pages"),
        pytest.param(web(10, "https://a.test/\U0001f525" + "x" * 500), "", 0, id="wide urls"),
        pytest.param(web(1), "x" * 20_000, 0, id="long query"),
        pytest.param(web(1), "", 4_000, id="long key"),
        pytest.param({"data": {f"g{n}": [{}] * (n < 1) for n in range(50)}}, "", 0, id="groups"),
        pytest.param({"data": {"images": [{"url": "ab", "imageUrl": "cd"}] * 99}}, "", 0, id="img"),
        pytest.param({"results": [{"paperId": "x" * 200}] * 50}, "", 0, id="papers"),
    ],
)
def test_the_size_that_the_cache_counts_covers_what_it_holds(body, query, own_key):
    kept, shape = cache.Cache(), (Papers if "results" in body else Search).shape
    tracemalloc.start()
    try:
        for number in range(100):
            kept.keep(key(f"{query}{number}", "k" * own_key), shared(body, shape))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held <= kept.size <= 2 * held
