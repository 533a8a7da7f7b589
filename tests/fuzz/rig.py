"""The whole proxy in this process, with transports in place of its sockets."""

import asyncio
import logging
import os
import shutil
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from time import monotonic, time
from unittest.mock import patch

from proxy.gateway.health import Health
from proxy.gateway.jobs import desk
from proxy.limits.stores.sqlite import file
from proxy.limits.stores.sqlite.store import SqliteStore
from proxy.mock.app import Mock
from proxy.runtime import service
from proxy.runtime.service import Service
from proxy.wire.connection import Connection, Listener
from proxy.wire.messages import Peer
from proxy.wire.pool import Pool
from proxy.wire.reader import RequestReader

POLICY = Path(__file__).with_name("policy.yaml")
QUICK_TURNS = 200  # of the loop. Only a wait for the store or for a clock takes more.
PATIENCE = 25  # seconds, after which it is a hang


class Transport(asyncio.Transport):
    def __init__(self, protocol, on_write):
        super().__init__({"peername": ("127.0.0.1", 1)})
        self.protocol, self.write = protocol, on_write
        self.closing = self.lost = self.paused = False
        protocol.connection_made(self)

    async def deliver(self, pieces):
        for piece in filter(None, pieces):
            await turn_until(lambda: not self.paused or self.closing)
            if not self.closing:
                self.protocol.data_received(piece)

    def end(self):
        if not self.closing and not self.protocol.eof_received():
            self.close()

    def close(self):
        if not self.closing:
            self.closing = True
            asyncio.get_running_loop().call_soon(self._lose)

    abort = close

    def _lose(self):
        self.lost = True
        self.protocol.connection_lost(None)

    def is_closing(self):
        return self.closing

    def pause_reading(self):
        self.paused = True

    def resume_reading(self):
        self.paused = False

    def get_write_buffer_size(self):
        return 0

    def can_write_eof(self):
        return True

    def write_eof(self):
        self.close()


class Upstream:
    """Stands in for the dialer. It sends `script` and closes; with none, the mock answers.

    A script is the pieces to send, or a function that makes them from the request.
    """

    def __init__(self):
        self.script = None
        self._tasks = set()

    async def connect(self, protocol, time_left):
        def on_write(message):
            self._tasks.add(task := asyncio.create_task(self._answer(transport, message)))
            task.add_done_callback(self._tasks.discard)

        transport = Transport(protocol, on_write)

    async def _answer(self, transport, message):
        reader = RequestReader(Peer("proxy"))
        reader.feed(message)
        assert [each.fault for each in reader.ready] == [None], message
        pieces = self.script(reader.ready[0]) if callable(self.script) else self.script
        if pieces is None:
            reader.ready[0].target = reader.ready[0].target.removeprefix(b"/prefix")
            response = await Mock().handle(reader.ready[0])
            pieces = [b"HTTP/1.1 %d X\r\n\r\n%b" % (response.status, response.whole_body())]
        await transport.deliver(pieces)
        transport.end()


class InlineStore(SqliteStore):
    """The real statements on a database in memory, with no thread or disk to wait for."""

    def __init__(self, path):
        super().__init__(path)
        self._memory = file.open_to_write(Path(":memory:"), self.patience, time())

    async def _write(self, work):
        with self._translated(), self._memory as db:
            db.execute("BEGIN IMMEDIATE")
            return work(db)

    async def _read(self, since, work):
        with self._translated():
            return work(self._memory)

    async def close(self):
        self._memory.close()
        await super().close()


class Rig(logging.Handler):
    """The proxy logs the faults that it survives, and `exchange` raises them again."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self._faults = []
        self._upstream = Upstream()
        self._stack = AsyncExitStack()
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()

    def __enter__(self):
        logging.root.addHandler(self)
        self._loop.run_until_complete(self._start())
        return self

    def __exit__(self, *_):
        self._loop.run_until_complete(self._stack.aclose())
        self._runner.close()
        logging.root.removeHandler(self)

    def emit(self, record):
        if "nobody to follow it" in record.msg:  # rightly said of a job id that comes twice
            return
        self._faults.append(
            record.exc_info[1] if record.exc_info else AssertionError(record.getMessage())
        )

    def exchange(self, pieces, script=None):
        """Send these pieces on a new connection, half-close it, and return each write back."""
        return self.run(self._exchange(pieces), script)

    def look_at_jobs(self, script):
        """Have the follower look at every running job now."""
        self.run(self._look_at_jobs(), script)

    def end_jobs(self, script):
        """Have it look until no job is left."""
        self.run(self._end_jobs(), script)

    @property
    def state(self):
        return self._service.state

    def run(self, work, script=None):
        self._faults.clear()
        self._upstream.script = script
        try:
            return self._loop.run_until_complete(work)
        finally:
            if self._faults:
                raise self._faults[0]

    async def _start(self):
        folder = self._stack.enter_context(tempfile.TemporaryDirectory())
        self._stack.enter_context(patch.object(desk, "MAX_SETTLING", 0))
        self._stack.enter_context(patch.object(service, "store_at", InlineStore))
        self._service = Service(Path(shutil.copy(POLICY, folder)), lambda policy: policy)
        audit = os.open(os.devnull, os.O_WRONLY)
        self._stack.callback(os.close, audit)
        await self._stack.enter_async_context(self._service.running(audit))
        state = self._service.state
        for client in state.in_force.upstreams.clients.values():
            client.pool = Pool(self._upstream, state.capacity)

    async def _look_at_jobs(self):
        follower = self._service.state.follower
        for job in (jobs := await follower.jobs.running()):
            follower.hurry(job)
        await turn_until(lambda: not any(each.is_busy for each in follower._watches.values()))
        return bool(jobs)

    async def _end_jobs(self):
        deadline = monotonic() + PATIENCE
        while await self._look_at_jobs():
            assert monotonic() < deadline, "a job is never settled"
            await asyncio.sleep(0)

    def _heal(self):
        """Each call meets a healthy upstream, or a few bad replies would keep the rest unread."""
        for client in self._service.state.in_force.upstreams.clients.values():
            client.health = Health(client.name)

    async def _exchange(self, pieces):
        state, written = self._service.state, []
        connection = Connection(Listener(self._service.handle, state.capacity, False))

        def on_write(reply):
            written.append(reply)
            self._heal()

        self._heal()
        transport = Transport(connection, on_write)
        await transport.deliver(pieces)
        await turn_until(lambda: not transport.paused or transport.closing)
        transport.end()
        await turn_until(lambda: transport.lost)
        await asyncio.sleep(0)
        state.audit.flush()
        capacity = state.capacity  # A look at a job may hold some of it for a moment more.
        await turn_until(lambda: not (capacity.calls or capacity.buffered or capacity.shares.total))
        return written


async def turn_until(condition):
    turns, deadline = 0, monotonic() + PATIENCE
    while not condition():
        assert monotonic() < deadline, "the proxy hangs"
        turns += 1
        await asyncio.sleep(0 if turns < QUICK_TURNS else 0.001)
