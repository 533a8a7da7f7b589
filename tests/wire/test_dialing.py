"""Reaching an upstream: addresses, TLS, an HTTPS proxy, and the deadline."""

import asyncio
import select
import socket
import ssl
import threading
import time
from base64 import b64encode
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
import trustme
import uvloop

from proxy.wire import dialer
from proxy.wire.link_errors import Unreachable
from tests.support.processes import firescreen
from tests.support.upstream import Upstream, hits

CA = trustme.CA()


def policy(**upstreams):
    """A route for each upstream, under its name."""
    route = "{{operation: search, auth: none, fields: [query], upstream: {}}}".format
    lines = ["version: 1", "upstreams:"]
    lines += [f"  {name}: {{{settings}}}" for name, settings in upstreams.items()]
    return "\n".join([*lines, "routes:", *(f"  /{name}: {route(name)}" for name in upstreams)])


@pytest.fixture
def secure():
    """An upstream whose certificate names 127.0.0.1 only."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    CA.issue_cert("127.0.0.1").configure_cert(context)
    server = Upstream(context)
    yield server
    server.stop()


@pytest.fixture
def ca_file(tmp_path):
    CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def silent():
    """A port that the kernel accepts on, and nobody reads."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.fixture
def closed():
    """A port that refuses, and that no other test can take meanwhile."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


class Tunnel(BaseRequestHandler):
    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
            head += byte
        self.server.heads.append(head.decode())
        self.request.sendall(self.server.greeting)
        if b" 200 " not in self.server.greeting:
            return
        with socket.create_connection(self.server.leads_to) as far, suppress(OSError):
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def tunnel(secure):
    """An HTTPS proxy that leads to `secure`, whatever it is asked for."""
    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.heads, server.leads_to = True, [], secure.server_address
        server.greeting = b"HTTP/1.0 200 Connection established\r\nVia: test\r\n\r\n"
        server.authority = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_tls_is_verified_and_a_failure_names_its_cause_but_no_address(
    serve, secure, upstream, ca_file, closed
):
    proxy = serve(
        policy(
            trusted=f"url: '{secure.url}', ca_file: {ca_file}",
            unknown=f"url: '{secure.url}'",
            misnamed=f"url: 'https://localhost:{secure.server_port}', ca_file: {ca_file}",
            plain=f"url: 'https://127.0.0.1:{upstream.server_port}', timeout: 5s",
            down=f"url: 'http://127.0.0.1:{closed}'",
        )
    )
    upstream.finish_request = lambda request, _: request.recv(9999) and request.send(b"HTTP/1.1 ")
    for name, cause in [
        ("unknown", "its certificate is refused (unable to get local issuer certificate)"),
        ("misnamed", "its certificate is refused (Hostname mismatch)"),
        ("plain", "TLS failed (WRONG_VERSION_NUMBER)"),
        ("down", "connection refused"),
    ]:
        reply = proxy.search(f"/{name}")
        assert reply.status_code == 502
        assert reply.json()["error"] == f"The upstream cannot be reached: {cause}"
    upstream.finish_request = lambda request, _: request.recv(9999)
    assert proxy.search("/plain").json()["error"].endswith("it hung up")
    assert secure.seen == []
    assert [proxy.search("/trusted").status_code for _ in range(2)] == [200, 200]
    assert secure.seen[0].port == secure.seen[1].port


def test_without_a_ca_file_the_systems_authorities_are_trusted(serve, secure, ca_file):
    proxy = serve(policy(a=f"url: '{secure.url}'"), env={"SSL_CERT_FILE": ca_file})
    assert proxy.search("/a").status_code == 200


def test_https_proxy_carries_tls_upstreams_only(serve, secure, upstream, ca_file, tunnel):
    proxy = serve(
        policy(
            secure=f"url: '{secure.url}', ca_file: {ca_file}, api_key: fc-secret",
            misnamed=f"url: 'https://localhost:{secure.server_port}', ca_file: {ca_file}",
            plain=f"url: '{upstream.url}'",
        ),
        env={"HTTPS_PROXY": f"http://me:p%40ss@{tunnel.authority}"},
    )
    assert [proxy.search(path).status_code for path in ("/secure", "/secure", "/plain")] == [
        200
    ] * 3
    origin = f"127.0.0.1:{secure.server_port}"
    assert tunnel.heads == [
        f"CONNECT {origin} HTTP/1.1\r\nHost: {origin}\r\n"
        f"Proxy-Authorization: Basic {b64encode(b'me:p@ss').decode()}\r\n\r\n"
    ]
    assert "proxy-authorization" not in secure.seen[0].headers
    assert "Hostname mismatch" in proxy.search("/misnamed").text
    for tunnel.greeting, words in [(b"HTTP/1.1 407 Who\r\n\r\n", "407"), (b"", "no status")]:
        assert f"HTTPS_PROXY answered with {words}" in proxy.search("/misnamed").text


@pytest.mark.parametrize(
    ("variable", "no_proxy", "tunnels"),
    [
        ("https_proxy", "other.test", 1),
        ("HTTPS_PROXY", "a.test, 127.0.0.1", 0),
        ("HTTPS_PROXY", "*", 0),
    ],
)
def test_no_proxy_is_honoured(serve, secure, ca_file, tunnel, variable, no_proxy, tunnels):
    env = {variable: tunnel.authority, "NO_PROXY": no_proxy}
    proxy = serve(policy(a=f"url: '{secure.url}', ca_file: {ca_file}"), env=env)
    assert (proxy.search("/a").status_code, len(tunnel.heads)) == (200, tunnels)


@pytest.mark.parametrize("url", ["socks5://me:secret@127.0.0.1:1", "127.0.0.1:secret", "http://["])
def test_an_unusable_https_proxy_stops_the_start(secure, url):
    env = {"HTTPS_PROXY": url, "FIRESCREEN_UPSTREAM_URL": secure.url}
    result = firescreen("serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", env=env)
    assert result.returncode == 1
    assert "HTTPS_PROXY is not usable" in result.stderr
    assert "secret" not in result.stderr


def test_one_deadline_covers_the_handshake_silence_and_a_trickle(serve, upstream, silent):
    proxy = serve(
        policy(
            handshake=f"url: 'https://127.0.0.1:{silent}', timeout: 300ms",
            silence=f"url: 'http://127.0.0.1:{silent}', timeout: 300ms",
            trickle=f"url: '{upstream.url}', timeout: 1s",
        )
    )
    drips = [(bytes([byte]), lambda: time.sleep(0.05)) for byte in hits("https://late.test/")]
    upstream.answer(*(step for drip in drips for step in drip))
    for path in ("/handshake", "/silence", "/trickle"):
        reply = proxy.search(path)
        assert (reply.status_code, reply.json()["code"]) == (504, "UPSTREAM_TIMEOUT")
    assert [line["credits"] for line in proxy.audit(3)] == [0, 2, 2]
    assert "mock" in proxy.search("/trickle").text
    assert len({each.port for each in upstream.seen}) == len(upstream.seen) == 2


def dial(rounds):
    """Connect once a round, with that round's ports for DNS. Returns ports reached, or errors."""

    async def run():
        asyncio.get_running_loop().getaddrinfo = look_up
        one = dialer.Dialer("http://firecrawl.test", None)
        for current[:] in rounds:
            try:
                await one.connect(Reached(), 20)
            except Unreachable as error:
                outcomes.append(str(error))

    async def look_up(host, port, **options):
        ports = current if host == "firecrawl.test" else [port]
        if not ports:
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", at)) for at in ports]

    class Reached(asyncio.Protocol):
        def connection_made(self, transport):
            outcomes.append(transport.get_extra_info("peername")[1])
            transport.abort()

    current, outcomes = [], []
    uvloop.run(run())
    return outcomes


def test_a_name_is_looked_up_again_after_a_failure_or_a_while(silent, upstream, monkeypatch):
    rounds = [[], [silent], [upstream.server_port]]
    assert dial(rounds) == ["cannot be reached: its name does not resolve", silent, silent]
    monkeypatch.setattr(dialer, "DNS_TTL", -1)
    assert dial(rounds[1:]) == [silent, upstream.server_port]


def test_a_dead_address_does_not_use_up_the_deadline(silent, closed, monkeypatch):
    async def connect(address, real=dialer._connect):
        return await (asyncio.Event().wait() if address[4][1] == 0 else real(address))

    monkeypatch.setattr(dialer, "_connect", connect)
    monkeypatch.setattr(dialer, "ADDRESS_TIMEOUT", 0.2)
    assert dial([[0, closed, silent]]) == [silent]
