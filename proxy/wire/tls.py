"""TLS on a listener.

With `create_server(ssl=...)`, a connection is out of sight until its handshake ends, and so are
the bytes that wait below the TLS layer for a slow reader. Deadlines and caps need both. So the
layer is put in place here, where the connection can be given its socket first. `start_tls` cannot
do that: uvloop reads from a new socket before the layer is ready.
"""

import asyncio
import ssl
from typing import cast

from uvloop.loop import SSLProtocol  # type: ignore[attr-defined]

from proxy.wire.connection import Connection


class Handshake(asyncio.Protocol):
    def __init__(self, connection: Connection, context: ssl.SSLContext) -> None:
        self._connection = connection
        self._context = context

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection.attach(cast(asyncio.Transport, transport))
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        done.add_done_callback(self._end)
        layer = SSLProtocol(loop, self._connection, self._context, done, server_side=True)
        transport.set_protocol(layer)
        layer.connection_made(transport)

    def _end(self, done: asyncio.Future[None]) -> None:
        """The layer reports no loss of a connection that it never announced."""
        if done.exception() or not self._connection.has_begun:
            self._connection.abort()
