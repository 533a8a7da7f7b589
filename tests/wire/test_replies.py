"""Literal replies from an upstream, and what becomes of the connection that carried them."""

import asyncio
import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest

from proxy.wire.capacity import Capacity
from proxy.wire.link import MAX_AGE, Link
from tests.support.programs import until
from tests.support.upstream import CLOSE, hits, response
from tests.wire.raw import Raw, post

BODY = b'{"success":true,"data":{"web":[{"url":"https://a.test/"}]}}'
OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"content-LENGTH: %d\r\n\r\n" % len(BODY) + BODY
CHUNKS = OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(BODY), BODY)
HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\nRetry-After: 1\r\n\r\n"

# The bytes, whether the upstream then closes, and whether the connection is used again.
WHOLE = {
    "sized": (SIZED, False, True),
    "chunked": (CHUNKS + b"0\r\nA: trailer\r\n\r\n", False, True),
    "after 100 and 103": (b"HTTP/1.1 100 Continue\r\n\r\n" + HINTS + SIZED, False, True),
    "ended by a close": (OK + b"\r\n" + BODY, True, False),
    "Connection: close": (SIZED.replace(OK, OK + b"Connection: close\r\n"), False, False),
    "HTTP/1.0": (SIZED.replace(b"1.1", b"1.0"), False, False),
    "junk after it": (SIZED + b"junk", False, False),
    "a second reply after it": (SIZED + hits("https://surplus.test/"), False, False),
    "half a second reply": (SIZED + OK, False, False),
}
BROKEN = {
    "cut in a sized body": (SIZED.replace(b"%d" % len(BODY), b"999"), True, "broke off"),
    "no last chunk": (CHUNKS, True, "broke off"),
    "only hints": (HINTS, True, "broke off"),
    "101": (b"HTTP/1.1 101 X\r\n\r\n", False, "another protocol"),
    "101 with Upgrade": (
        b"HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
        False,
        "another protocol",
    ),
    "not HTTP": (b"SSH-2.0-OpenSSH\r\n", False, "not an HTTP reply"),
    "two framings": (CHUNKS.replace(OK, OK + b"Content-Length: 5\r\n"), False, "not an HTTP"),
    "hints without end": (HINTS * 2000, False, "headers without end"),
    "a header without end": (OK + b"A: " + b"a" * 70_000, False, "headers without end"),
}


def receive(data, closes, size):
    async def exchange():
        link.connection_made(SimpleNamespace(write=len, abort=int, get_write_buffer_size=int))
        link.send(b"", 0)
        for start in range(0, len(data), size):
            link.data_received(data[start : start + size])
        if closes:
            link.connection_lost(None)

    capacity = Capacity(1, 1)
    link = Link(capacity)
    asyncio.run(exchange())
    assert (capacity.buffered, link.busy) == (0, False)
    return link


@pytest.mark.parametrize("size", [1, 7, 1 << 20])
@pytest.mark.parametrize("name", [*WHOLE, *BROKEN])
def test_a_reply_reads_the_same_however_it_is_cut(name, size):
    data, closes, expected = (WHOLE | BROKEN)[name]
    link = receive(data, closes, size)
    if name in WHOLE:
        assert (link.outcome.status, link.outcome.body, link.alive) == (200, BODY, expected)
    else:
        assert (expected in str(link.outcome), link.alive) == (True, False)


@pytest.mark.parametrize("name", WHOLE)
def test_a_connection_is_reused_only_after_exactly_one_whole_reply(proxy, behind, name):
    data, closes, is_reused = WHOLE[name]
    behind.answer(data, *[CLOSE] * closes)
    behind.answer(hits("https://next.test/"))
    assert proxy.search().content == BODY
    assert proxy.search().json()["data"]["web"][0]["url"] == "https://next.test/"
    assert (behind.seen[0].port == behind.seen[1].port) == is_reused


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_reply_is_a_502_and_is_not_asked_for_again(proxy, behind, name):
    data, closes, words = BROKEN[name]
    assert proxy.search().status_code == 200
    behind.answer(data, *[CLOSE] * closes)
    reply = proxy.search()
    assert (reply.status_code, reply.json()["code"]) == (502, "UPSTREAM_ERROR")
    assert words in reply.json()["error"]
    assert proxy.search().status_code == 200
    warm, broken, after = (each.port for each in behind.seen)
    assert warm == broken != after


@pytest.mark.parametrize(
    "data",
    [
        OK + b"\r\n" + BODY[:-1],
        OK + b"Content-",
        response(gzip.compress(BODY), content_encoding="gzip"),
        response(b"<html>Sign in to the network</html>"),
        response({"success": False}),
        response(b"", 204),
    ],
)
def test_a_success_that_is_no_firecrawl_reply_is_never_passed_on(proxy, behind, data):
    assert proxy.search().status_code == 200  # several failures in a row would stop the calls
    behind.answer(data, CLOSE)
    reply = proxy.search()
    assert (reply.status_code, reply.json()["code"]) == (502, "UPSTREAM_ERROR")


@pytest.mark.parametrize(("over", "status"), [(0, 200), (1, 502), (64 << 20, 502)])
def test_a_reply_may_be_64_mib(proxy, behind, over, status):
    size = (64 << 20) + over
    head = OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % size
    behind.answer(head, BODY.ljust(size), b"\r\n0\r\n\r\n")
    with Raw(proxy.address) as client:
        reply = client.send(post()).reply()
    assert reply.status == status
    assert len(reply.body) == size or "64 MiB" in reply.json["error"]


def test_a_length_beyond_the_limit_is_not_waited_for(proxy, behind):
    behind.answer(OK + b"Content-Length: 67108865\r\n\r\n")
    assert "64 MiB" in proxy.search().json()["error"]


def test_none_of_the_upstreams_headers_reach_the_caller(proxy, behind):
    behind.answer(response(BODY, set_cookie="a=b", access_control_allow_origin="*", server="x"))
    names = {"date", "connection", "content-type", "content-length", "x-request-id"}
    assert set(proxy.search().headers) == names


def test_a_late_reply_on_an_idle_connection_reaches_no_caller(proxy, behind):
    answered, sent = threading.Event(), threading.Event()
    behind.answer(SIZED, answered.wait, hits("https://late.test/"), sent.set)
    proxy.search()
    answered.set()
    sent.wait()
    proxy.http.get("/healthz")
    assert "late.test" not in proxy.search().text
    assert behind.seen[0].port != behind.seen[1].port


def test_an_upstream_that_closes_idle_connections_causes_no_502(proxy, behind):
    for _ in range(100):
        behind.answer(SIZED, CLOSE)
    assert {proxy.search().status_code for _ in range(100)} == {200}
    assert len(behind.seen) == 100


def test_a_reused_connection_that_dies_is_retried_once_on_a_new_one(serve, upstream):
    proxy, together = serve(None), threading.Barrier(2)
    for _ in range(2):
        upstream.answer(together.wait, SIZED)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: proxy.search(), range(2)))
    idle = {each.port for each in upstream.seen}

    upstream.answer(CLOSE)
    assert proxy.search().status_code == 200
    assert [each.port in idle for each in upstream.seen[2:]] == [True, False]

    upstream.answer(CLOSE)
    upstream.answer(CLOSE)
    assert "without answering" in proxy.search().json()["error"]
    assert len(upstream.seen) == 6
    assert upstream.seen[4].port == upstream.seen[3].port  # the newest is taken first


def test_a_new_connection_that_dies_is_not_retried(serve, upstream):
    upstream.answer(CLOSE)
    assert (serve(None).search().status_code, len(upstream.seen)) == (502, 1)


def test_an_idle_connection_is_given_up_before_the_upstream_would(serve, upstream):
    proxy, closed = serve(None), []
    upstream.close_request = lambda request: (closed.append(request), request.close())
    upstream.answer(response(BODY, keep_alive="timeout=2"))
    assert proxy.search().json() == json.loads(BODY)
    until(lambda: closed, 20)  # without the hint, it would be kept for 30 s


def test_an_old_connection_is_retired_so_that_a_new_address_is_noticed(monkeypatch):
    monkeypatch.setattr("proxy.wire.link.monotonic", count(step=MAX_AGE + 1).__next__)
    link = receive(SIZED, False, 1000)
    assert (link.outcome.status, link.outcome.body, link.alive) == (200, BODY, False)


def test_a_dropped_call_keeps_its_price_when_the_retry_cannot_connect(serve, upstream):
    proxy = serve(None)
    assert proxy.search().status_code == 200
    upstream.answer(upstream.shutdown, upstream.socket.close, CLOSE)
    assert "without answering" in proxy.search(limit=20).json()["error"]
    assert proxy.audit(2)[1]["credits"] == 4
