"""One caller's legal traffic takes neither the memory nor the service of the others."""

import resource
import selectors
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from proxy.errors import Failure
from proxy.wire.capacity import Capacity
from tests.support import floods, jobs
from tests.support.programs import until
from tests.support.source import Source
from tests.support.spending import Pending, in_flight
from tests.support.upstream import hits, response

# What the flood's own calls get, where that is not 200. One that does not read gets nothing.
ANSWERS = {
    "22,000 domains, over the rate": {200, 429},
    "bodies of 85,000 objects": {200, 429},
    "replies that are never read": {None},
    "thousands of pipelines, never read": {None},
    "thousands of 2 KB bodies with long heads": {200, 429},
    "63 MiB of tiny hits": {502},
}


@pytest.mark.parametrize("name", floods.FLOODS)
def test_a_flood_stays_within_its_share_and_nobody_else_is_refused(name, serve, mock):
    with Source() as source:
        proxy = serve(floods.POLICY.format(large=source.url, usual=mock().url))
        outcome = floods.run(proxy, source, floods.FLOODS[name]())
    assert set(outcome.statuses) <= ANSWERS.get(name, {200})
    assert set(outcome.bystander) == {200}
    assert outcome.peak < 400 << 20


def test_equal_tool_calls_that_are_never_read_share_one_result(serve, mock):
    """The memory is set so high that no share holds them back. Copies would take 350 MB."""
    flood = floods.FLOODS["equal tool calls"]()._replace(connections=100, reads=False)
    with Source() as source:
        policy = floods.POLICY.format(large=source.url, usual=mock().url) + "memory: 32Gi\n"
        assert floods.run(serve(policy), source, flood).peak < 150 << 20


def test_with_a_tls_upstream_the_memory_bounds_the_calls_in_flight(serve, mock):
    """448 MiB has room for 3,584 calls, and a few spare ones."""
    flood = floods.FLOODS["thousands of 2 KB bodies with long heads"]()
    flood = flood._replace(body={"query": "q"}, padding=0, connections=3800)
    with Source() as source:
        policy = floods.POLICY.format(large=source.url, usual=mock().url)
        policy = policy.replace("upstreams: {", "upstreams: {tls: {url: 'https://127.0.0.1:9'}, ")
        outcome = floods.run(serve(policy + "memory: 448MiB\n"), source, flood)
    assert set(outcome.statuses) == {200, 503}
    assert outcome.statuses[200] >= 3500
    assert set(outcome.bystander) == {200}


@pytest.mark.parametrize(
    ("memory", "serves_tls", "dials_tls", "calls", "connections"),
    [
        (512, False, False, 10_000, 20_000),
        (512, False, True, 4096, 20_000),
        (512, True, True, 2048, 3072),
        (8192, True, True, 10_000, 20_000),
    ],
)
def test_tls_lowers_the_calls_in_flight(memory, serves_tls, dials_tls, calls, connections):
    capacity = Capacity(20_000, 10_000)
    capacity.set_memory(448 << 20, serves_tls=True, dials_tls=True)
    capacity.set_memory(memory << 20, serves_tls=serves_tls, dials_tls=dials_tls)
    assert (capacity.max_calls, capacity.max_connections) == (calls, connections)


def test_many_readers_of_a_jobs_large_pages_stay_within_their_share(serve, mock):
    hog = jobs.Client(serve(jobs.policy(mock(), rules="results: {max_chars: 2000000}")))
    job = hog.crawl("pages=12&kb=1000")
    hog.ended(job)
    with ThreadPoolExecutor(60) as threads:
        statuses = threads.map(lambda n: hog.get(f"{job}?skip={n % 2}").status_code, range(60))
        assert set(statuses) == {200}
    assert floods.peak_memory(hog.proxy) < 250 << 20


@pytest.fixture
def proxy(serve, upstream):
    def with_few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    policy = floods.POLICY.format(large=upstream.url, usual=upstream.url)
    return serve(policy, preexec_fn=with_few_descriptors)


def test_a_caller_over_its_rate_is_refused_before_its_large_body_is_parsed(proxy):
    def send():
        reply = proxy.http.post("/limited", content=b"x" * 20_000, headers={"X-Api-Key": "hog"})
        return reply.json()["code"], "Retry-After" in reply.headers

    assert send() == ("INVALID_JSON", False)
    assert proxy.search("/limited", key="hog").status_code == 200
    assert send() == ("RATE_LIMITED", True)


@pytest.mark.parametrize(("objects", "status"), [(400_000, 200), (400_001, 502)])
@pytest.mark.parametrize("hit", [b'{"url":"a"},', b"{},"])
def test_a_reply_may_hold_so_many_objects_and_no_more(proxy, upstream, hit, objects, status):
    body = b'{"success":true,"data":{"web":[%b{"url":"{{{a"}]}}' % (hit * (objects - 3))
    upstream.steps_for = lambda seen: [response(body)]
    assert proxy.search("/search", key="hog").status_code == status


def test_bodies_that_are_never_finished_refuse_no_small_call(proxy):
    head = b"POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Length: 260000\r\n\r\n"
    with ExitStack() as stack:
        sockets = stack.enter_context(selectors.DefaultSelector())
        for _ in range(400):
            each = stack.enter_context(socket.create_connection(proxy.address, 30))
            each.sendall(head + bytes(250_000))
            sockets.register(each, selectors.EVENT_READ)
        assert sockets.select(30)[0][0].fileobj.recv(100).startswith(b"HTTP/1.1 503")
        assert proxy.search("/small", key="ann").status_code == 200


def test_a_caller_who_has_taken_every_call_leaves_some_for_the_others(proxy, upstream):
    release = threading.Event()
    upstream.steps_for = lambda seen: [release.wait, hits()] if b"hold" in seen.body else [hits()]
    with ExitStack() as stack:
        stack.callback(release.set)
        for _ in range(440):
            stack.callback(Pending(proxy, "/small", "hog", query="hold").leave)
        until(lambda: len(upstream.seen) == 420 + 3)
        assert proxy.search("/small", key="hog").status_code == 503
        assert [proxy.search("/small", key="ann").status_code for _ in range(5)] == [200] * 5


def test_a_larger_memory_lets_more_of_a_callers_large_calls_run_at_once(proxy, upstream):
    release = threading.Event()
    upstream.steps_for = lambda seen: [release.wait, hits()]
    with ExitStack() as stack:
        stack.callback(release.set)
        calls = [Pending(proxy, "/search", "hog", origin=[[]] * 60_000) for _ in range(8)]
        until(lambda: len(upstream.seen) == 3)
        in_flight(proxy, 8)
        assert len(upstream.seen) == 3
        assert proxy.reload(proxy.path.read_text() + "memory: 1Gi\n")
        until(lambda: len(upstream.seen) == 8)
        release.set()
        assert {each.reply().status for each in calls} == {200}


@pytest.mark.parametrize(("size", "cause"), [("128MiB", "at least 448MiB"), ("512", "not a size")])
def test_a_memory_that_cannot_hold_is_refused(load_text, size, cause):
    with pytest.raises(Failure, match=cause):
        load_text(floods.POLICY.format(large="http://a", usual="http://b") + f"memory: {size}\n")
