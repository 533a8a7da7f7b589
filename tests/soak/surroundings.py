"""What a deployed proxy depends on: Redis behind a sentinel, a token issuer and a TLS upstream."""

import itertools
import math
import socket
import ssl
from collections import deque
from contextlib import suppress
from time import monotonic
from weakref import WeakSet

import trustme
from cryptography.hazmat.primitives.asymmetric import ec
from redis import RedisError

from tests.auth.support import ScriptedIssuer, jwk
from tests.soak.client import PATIENCE
from tests.support.programs import until
from tests.support.spending import Redis
from tests.support.upstream import Upstream


class Store:
    """A primary, its replica and a sentinel."""

    def __init__(self, folder, cleanup):
        def start(name, *options):
            (folder / name).mkdir()
            server = Redis(folder / name, *options)
            cleanup.callback(server.kill)
            return server

        self._primary, self._replica = (
            start(name, "--repl-diskless-sync-delay", 0) for name in ("first", "second")
        )
        self._replicate()
        self.away_until = 0.0  # when the last failover ended
        # The sentinel acts only when it is told to, so a busy machine causes no failover.
        (settings := folder / "sentinel.conf").write_text(
            f"sentinel monitor spend 127.0.0.1 {self._primary.port} 1\n"
            "sentinel down-after-milliseconds spend 600000\n"
        )
        self._sentinel = start("sentinel", settings, "--sentinel")
        self.url = f"redis+sentinel://127.0.0.1:{self._sentinel.port}/spend"

    @property
    def ports(self):
        """Those to which the proxy keeps a pool of connections."""
        return self._primary.port, self._sentinel.port

    def fail_over(self):
        """Kill the primary, promote the replica, and bring the dead one back as its replica.

        The replica catches up first. Redis loses what has not reached it, and no proxy can help it.
        """
        old, new, sentinel = self._primary, self._replica, self._sentinel.client
        until(self._sentinel_sees_replica, PATIENCE)
        self.away_until = math.inf
        old.client.client_pause(PATIENCE * 1000, all=False)
        written = _offset(old)
        until(lambda: _offset(new) >= written, PATIENCE)
        old.kill()
        until(self._promote, PATIENCE)
        until(lambda: sentinel.sentinel_master("spend")["port"] == new.port, PATIENCE)
        self._primary, self._replica = new, old
        old.start()
        self._replicate()
        self.away_until = monotonic()

    def _replicate(self):
        replica = self._replica.client
        replica.replicaof("127.0.0.1", self._primary.port)
        until(lambda: replica.info("replication")["master_link_status"] == "up", PATIENCE)

    def _sentinel_sees_replica(self):
        replicas = self._sentinel.client.sentinel_slaves("spend")
        return any(each["master-link-status"] == "ok" for each in replicas)

    def _promote(self):
        with suppress(RedisError):
            return self._sentinel.client.execute_command("SENTINEL", "FAILOVER", "spend")


def _offset(server):
    return server.client.info("replication")["master_repl_offset"]


class RotatingIssuer(ScriptedIssuer):
    """It publishes its last few keys, so that a token that is on its way stays good."""

    def __init__(self, audience):
        super().__init__()
        self._audience, self._numbers = audience, itertools.count()
        self.rotate()

    def rotate(self):
        key, name = ec.generate_private_key(ec.SECP256R1()), f"key-{next(self._numbers)}"
        self.keys[:] = [*self.keys[-3:], jwk(key, "ES256", kid=name)]
        self._signer, self._tokens = (key, "ES256", {"kid": name}), {}

    def token(self, user):
        """One for each user and key, since the proxy remembers every token that it verifies."""
        if user not in self._tokens:
            self._tokens[user] = self.signed(*self._signer, sub=user, aud=self._audience)
        return self._tokens[user]


class LastingUpstream(Upstream):
    def __init__(self, tls=None):
        self._connections = WeakSet()
        super().__init__(tls)
        self.seen = deque(maxlen=0)  # A record of every request would fill this process's memory.

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def hang_up(self):
        for connection in [*self._connections]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def server_tls(ca_file):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    return context
