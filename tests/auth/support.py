"""An issuer that says whatever a test tells it to, and ways to call the proxy."""

import asyncio
import itertools
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

import aiohttp
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.processes import Proxy
from tests.support.programs import until
from tests.support.upstream import LoopbackServer, Upstream, response

PUBLIC = "https://search.test"
HEAD = f"""
version: 1
public_url: {PUBLIC}
upstreams: {{firecrawl: {{url: {{env: UPSTREAM}}, api_key: fc-ours, caller_keys: true}}}}
x-search: &search {{operation: search, fields: [query]}}
"""
DISCOVERY = "/.well-known/openid-configuration"
RSA = rsa.generate_private_key(65537, 2048)

_numbers = itertools.count()


def jwk(key, algorithm="RS256", **more):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | more


def without_none(members):
    return {name: value for name, value in members.items() if value is not None}


class ScriptedIssuer(LoopbackServer):
    """`documents` holds the answer at a path: JSON, or the bytes of a whole reply."""

    def __init__(self, tls=None):
        super().__init__(_Handler, tls)
        self.keys = [jwk(RSA, kid="one")]
        self.documents = {
            "/keys": {"keys": self.keys},
            DISCOVERY: {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/keys",
                "introspection_endpoint": f"{self.url}/introspect",
            },
        }
        self.verdicts = {}  # by token, in the same forms
        self.seen = []
        self.holds = lambda form: False  # such a request waits until `released`
        self.released = threading.Event()

    def claims(self, **changes):
        """Good for /a. None removes a claim."""
        usual = {"iss": self.url, "sub": "ada", "aud": f"{PUBLIC}/a", "exp": time.time() + 600}
        return without_none(usual | {"jti": str(next(_numbers))} | changes)

    def signed(self, key=RSA, algorithm="RS256", header=None, **changes):
        header = without_none({"kid": "one"} | (header or {}))
        return jwt.api_jws.encode(
            json.dumps(self.claims(**changes)).encode(), key, algorithm, header
        )

    def opaque(self, **changes):
        token = f"opaque-{next(_numbers)}-token"
        self.verdicts[token] = self.claims(**{"active": True} | changes)
        return token

    def asked(self, path="/introspect"):
        return [request for request in self.seen if request["path"] == path]

    def stop(self):
        self.released.set()
        super().stop()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        issuer = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        issuer.seen.append({"path": self.path, "login": self.headers["Authorization"]} | form)
        if issuer.holds(form):
            issuer.released.wait(60)
        usual = issuer.verdicts.get(form["token"], {"active": False}) if form else response({}, 404)
        answer = issuer.documents.get(self.path, usual)
        self.wfile.write(answer if isinstance(answer, bytes) else response(answer))

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(tmp_path_factory, policy, **env):
    """One proxy for a whole module. Its `upstream` is at hand."""
    upstream = Upstream()
    proxy = Proxy(tmp_path_factory.mktemp("proxy"), policy, env=env | {"UPSTREAM": upstream.url})
    proxy.upstream = upstream
    try:
        yield proxy.wait_until_serving()
    finally:
        proxy.kill()
        upstream.stop()
    assert "Traceback" not in proxy.log, proxy.log


def audited(proxy, reply):
    wanted = reply.headers["X-Request-Id"]
    return until(lambda: [line for line in proxy.audit() if line["request_id"] == wanted])[0]


def outcome(proxy, reply):
    """The caller that was served, or else the status."""
    return audited(proxy, reply)["caller"] if reply.status_code == 200 else reply.status_code


def all_at_once(proxy, path, tokens, connections=100):
    """The status of one call with each token."""

    async def call(session, token):
        headers = {"Authorization": f"Bearer {token}"}
        async with session.post(proxy.url + path, json={"query": "q"}, headers=headers) as reply:
            await reply.read()
            return reply.status

    async def call_all():
        connector = aiohttp.TCPConnector(limit=connections)
        async with aiohttp.ClientSession(connector=connector) as session, asyncio.timeout(40):
            return await asyncio.gather(*(call(session, token) for token in tokens))

    return asyncio.run(call_all())
