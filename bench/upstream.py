"""The upstream of every case: nginx answering from memory, on the load generator's core."""

import json

import trustme

from bench import corpus, issuer, nginx
from bench.client import Call, send
from bench.corpus import Json
from bench.rig import HOST, LOAD_CORE, Rig, free_port

API_KEY = "fc-bench-upstream"


class Upstream:
    def __init__(self, rig: Rig) -> None:
        self._folder = rig.folder()
        self._tls_port = free_port()
        self.ca_file = self._folder / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert(HOST).private_key_and_cert_chain_pem
        certificate.write_to_path(self._folder / "server.pem")
        settings = {
            "tls_port": self._tls_port,
            "jwks": json.dumps(issuer.jwks()),
            "token": issuer.OPAQUE_TOKEN,
            "claims": issuer.CLAIMS | {"active": True},
        }
        self.port = nginx.start(rig, "upstream", self._folder, settings, LOAD_CORE).port
        self.origin = f"http://{HOST}:{self.port}"
        self.tls_origin = f"https://{HOST}:{self._tls_port}"

    def stock(self, kind: str) -> None:
        """Have this kind of reply ready under `/KIND/`. Making them all takes seconds."""
        if not (file := self._folder / f"{kind}.jsonl").exists():
            file.write_bytes(b"\n".join(corpus.replies(kind)))

    def plant(self, reply: bytes) -> None:
        """Answer the next search with this, and remember what that search sent."""
        send(self.port, Call("/plant", reply))

    def report(self) -> Json:
        """`calls`, `most_waiting`, and the `body` and `authorization` of the planted search."""
        report: Json = json.loads(send(self.port, Call("/report")).body)
        return report
