"""TCP, TLS and Unix listeners, through the command."""

import resource
import socket
import ssl
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import trustme

from proxy.address import Address
from tests.support.processes import ANY_PORT, firescreen
from tests.support.programs import until
from tests.support.upstream import hits
from tests.wire.raw import Raw, post

POLICY = """
version: 1
upstreams: {firecrawl: {url: {env: UPSTREAM}}}
routes: {/v2/search: {operation: search, auth: none, fields: [query]}}
"""


@pytest.fixture
def socket_path():
    """pytest's own folders are too deep for a socket's name."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "proxy.sock")


def search(url, **options):
    with httpx.Client(transport=httpx.HTTPTransport(**options), trust_env=False) as client:
        return client.post(f"{url}/v2/search", json={"query": "q"}, timeout=30).status_code


def refusal(address):
    result = firescreen("serve", "--demo", "--listen", address, "--admin", ANY_PORT)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


@pytest.mark.parametrize("is_unix", [False, True])
def test_tls_is_served_with_the_policys_certificate(serve, tmp_path, socket_path, is_unix):
    authority, trust, pem = trustme.CA(), ssl.create_default_context(), tmp_path / "both.pem"
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    listen = f"unix:{socket_path}" if is_unix else ANY_PORT
    proxy = serve(f"{POLICY}tls: {{cert: {pem}, key: {pem}}}", "--listen", listen)
    url, options = ("https://127.0.0.1", {"uds": str(socket_path)}) if is_unix else (proxy.url, {})
    with pytest.raises(httpx.TransportError):
        search(url.replace("https", "http"), **options)
    assert search(url, verify=trust, **options) == 200
    assert proxy.stop() == 0


def test_a_unix_socket_is_taken_over_only_from_the_dead(serve, socket_path):
    first = serve(POLICY, "--listen", f"unix:{socket_path}")
    assert "another process is listening" in refusal(f"unix:{socket_path}")
    assert search("http://localhost", uds=str(socket_path)) == 200
    first.kill()
    serve(POLICY, "--listen", f"unix:{socket_path}")
    assert search("http://localhost", uds=str(socket_path)) == 200


def test_an_address_that_cannot_be_bound_is_named(socket_path):
    socket_path.write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"127.0.0.1:{taken.getsockname()[1]}"
        for address in (port, f"unix:{socket_path}", f"unix:{socket_path}.d/a"):
            assert f"cannot listen on {address}: " in refusal(address)
    assert socket_path.read_text() == "precious"


def few_descriptors():
    """Room for 68 connections and 59 calls, once the soft limit is raised."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 200))


def test_at_capacity_a_call_is_refused_and_a_probe_is_answered(serve, upstream):
    proxy, release = serve(POLICY, preexec_fn=few_descriptors), threading.Event()
    with ExitStack() as stack:
        stack.callback(release.set)
        for _ in range(59):
            upstream.answer(release.wait, hits())
        held = [stack.enter_context(Raw(proxy.address)).send(post()) for _ in range(59)]
        until(lambda: len(upstream.seen) == 59)
        refused = proxy.search()
        assert (refused.status_code, refused.json()["code"]) == (503, "UNAVAILABLE")
        assert refused.headers["Retry-After"] == "1"
        assert proxy.http.get("/healthz").status_code == 200
        release.set()
        assert {each.reply().status for each in held} == {200}


def test_with_few_descriptors_idle_clients_do_not_starve_a_search(serve):
    proxy = serve(POLICY, preexec_fn=few_descriptors)
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(Raw(proxy.address))
        assert search(proxy.url) == 200


@pytest.mark.parametrize(
    ("text", "host", "port", "is_local"),
    [
        ("0.0.0.0:80", "0.0.0.0", 80, False),
        ("[::]:80", "::", 80, False),
        ("[::1]:65535", "::1", 65535, True),
        ("LocalHost:0", "LocalHost", 0, True),
        ("localhost.test:1", "localhost.test", 1, False),
        ("unix:/run/a:b", "/run/a:b", None, True),
    ],
)
def test_an_address_is_read_and_written_back(text, host, port, is_local):
    address = Address.parse(text)
    assert (*address, address.is_local, str(address)) == (host, port, is_local, text)


@pytest.mark.parametrize(
    "text",
    ["", "80", ":80", "a:", "a:65536", "a:-1", "http://a:80", "unix:", "::1", "a..b:80", "[]:80"],
)
def test_anything_else_is_no_address(text):
    with pytest.raises(ValueError, match="HOST:PORT or unix:PATH"):
        Address.parse(text)
