"""A caller's address, behind proxies."""

import tempfile

import httpx
import pytest

from tests.auth.support import HEAD, outcome, serving

POLICY = (
    HEAD
    + """
trusted_proxies: [127.0.0.1, 10.0.0.0/8, "fd00::/8"]
auth: {keys: {mode: api_key, keys: {one: {secret: one}, two: {secret: two}}}}
limits: {once: {rate: 1/hour, per: ip}}
routes:
  /open: {<<: *search, auth: none}
  /once: {<<: *search, auth: keys, limits: once}
"""
)


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with serving(tmp_path_factory, POLICY) as proxy:
        yield proxy


@pytest.mark.parametrize(
    ("lines", "address"),
    [
        ([], "127.0.0.1"),
        (["192.0.2.1"], "192.0.2.1"),
        (["198.51.100.9, 192.0.2.1, 10.1.1.1,fd00::1"], "192.0.2.1"),
        (["10.2.2.2, 192.0.2.1"], "192.0.2.1"),
        (["198.51.100.9", "192.0.2.1", "10.1.1.1"], "192.0.2.1"),
        (["10.2.2.2, 10.1.1.1"], "10.2.2.2"),
        (["192.0.2.1:5000"], "192.0.2.1"),
        (["::ffff:192.0.2.1"], "192.0.2.1"),
        (["[2001:DB8:0::1]:443"], "2001:db8::1"),
        (["2001:db8::1%anything"], "2001:db8::1"),
        (["192.0.2.1, unknown, 10.1.1.1"], "10.1.1.1"),
        (["[]"], "127.0.0.1"),
    ],
)
def test_forwarded_hops_are_believed_from_the_right(proxy, lines, address):
    headers = [("X-Forwarded-For", line) for line in lines]
    reply = proxy.http.post("/open", json={"query": "q"}, headers=headers)
    assert outcome(proxy, reply) == f"none/{address}"


def test_a_limit_per_ip_counts_the_forwarded_address(proxy):
    calls = [("one", "192.0.2.1"), ("one", "192.0.2.2"), ("two", "192.0.2.1")]
    replies = [proxy.search("/once", key=key, headers={"X-Forwarded-For": ip}) for key, ip in calls]
    assert [reply.status_code for reply in replies] == [200, 200, 429]


@pytest.mark.parametrize("removed", ["127.0.0.1, ", '127.0.0.1, 10.0.0.0/8, "fd00::/8"'])
def test_an_untrusted_peer_is_not_believed(serve, removed):
    proxy = serve(POLICY.replace(removed, ""))
    reply = proxy.search("/open", headers={"X-Forwarded-For": "192.0.2.1"})
    assert outcome(proxy, reply) == "none/127.0.0.1"


@pytest.mark.parametrize(("removed", "address"), [("", "192.0.2.1"), ("127.0.0.1, ", "unix")])
def test_a_peer_on_a_unix_socket_is_trusted_as_loopback_is(serve, removed, address):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        proxy = serve(POLICY.replace(removed, ""), "--listen", f"unix:{folder}/s")
        with httpx.Client(transport=httpx.HTTPTransport(uds=f"{folder}/s")) as client:
            reply = client.post(
                "http://localhost/open",
                json={"query": "q"},
                headers={"X-Forwarded-For": "192.0.2.1"},
            )
    assert outcome(proxy, reply) == f"none/{address}"
