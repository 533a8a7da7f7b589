"""The listener's certificate, which a reload can replace while the socket stays bound."""

import ssl
from pathlib import Path

from proxy.errors import Failure


def read_certificate(cert: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise Failure(f"TLS cannot use {cert} with {key}: {error}") from None
    return context


class Tls:
    """Each handshake moves to the context in force.

    Loading new files into a live context would not do. It keeps a certificate for each key type,
    so the old one could go on being served, and a load that fails halfway leaves it broken.
    """

    def __init__(self, first: ssl.SSLContext) -> None:
        self.listening = self.in_force = first
        first.sni_callback = self._choose  # called with or without a server name

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = self.in_force
