"""The HTTP server alone, with constants of a test's choosing.

Run as `python -m tests.wire.echo SETTINGS`. It prints its port, and stops on SIGTERM.
"""

import asyncio
import json
import ssl
import sys

import trustme

from proxy.address import Address
from proxy.runtime import process
from proxy.wire import connection, reader, server
from proxy.wire.capacity import MAX_BUFFERED, Capacity
from proxy.wire.messages import Response
from proxy.wire.shares import Hold


async def main(deadlines=(), tls=False, connections=100, calls=50, buffered=MAX_BUFFERED):
    server.BEAT = 0.05
    connection.DEADLINES |= {connection.Phase[name]: time for name, time in dict(deadlines).items()}
    capacity, released, begun = Capacity(connections, calls), asyncio.Event(), []
    # Compiled code has bound the cap, so all but `buffered` bytes of it are taken from the start.
    capacity.buffered = taken = MAX_BUFFERED - buffered
    on_header = reader.RequestReader.on_header

    def on_header_with_a_bug(self, name, value):
        assert name != b"X-Bug"
        on_header(self, name, value)

    reader.RequestReader.on_header = on_header_with_a_bug

    async def handle(request):
        if request.path == b"/state":
            open_now = len(listener._listener.connections)
            state = {"begun": len(begun), "open": open_now}
            state |= {"calls": capacity.calls - 1, "buffered": capacity.buffered - taken}
            state |= {"held": capacity.shares.total}
            return Response(200, json.dumps(state).encode())
        if request.path == b"/release":
            released.set()
            return Response(200)
        if request.fault:
            return Response(request.fault.status, request.fault.code.encode())
        begun.append(request.path)
        if request.path == b"/hold":
            await released.wait()
        if request.path == b"/leave-a-tail":
            # The kernel takes all but a tail, which is too short to pause the transport.
            [own] = (each for each in listener._listener.connections if each._current is request)
            own._transport.set_write_buffer_limits(64 << 20)
            request.hold = Hold(capacity.shares, "ann")
            return Response(200, bytes(16 << 20))
        if request.path.startswith(b"/bytes/"):
            return Response(200, bytes(int(request.path[7:])))
        return Response(200, request.body or request.target)

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if tls else None
    if context:
        trustme.CA().issue_cert("localhost").configure_cert(context)
    stop, listener = (
        process.stop_signal(),
        server.Server(Address("127.0.0.1", 0), handle, capacity, context),
    )
    await listener.start()
    print(listener.address.port, flush=True)
    await stop.wait()
    await listener.stop(30)


if __name__ == "__main__":
    process.run(main(**json.loads(sys.argv[1])))
