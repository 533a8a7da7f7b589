"""The upstream of the floods. It needs no thread for a connection, so it can hold thousands."""

import asyncio
import re
import socket
import uuid
from contextlib import asynccontextmanager, suppress

from tests.support.upstream import response

KEPT = 4096  # bytes of a message
QUIET = 1.0  # seconds with no new call, after which a gathered flood is answered all the same


class Messages:
    """The HTTP messages that arrive on a socket."""

    def __init__(self, connection):
        self._connection, self._unread = connection, b""

    async def read(self):
        """The first bytes of the next one. The rest is read and dropped."""
        while (end := self._unread.find(b"\r\n\r\n")) < 0:
            self._unread += await self._receive()
        length = re.search(rb"Content-Length: (\d+)", self._unread[:end])
        left = end + 4 + (int(length[1]) if length else 0)
        start = self._unread[: min(left, KEPT)]
        while left > len(self._unread):
            left -= len(self._unread)
            self._unread = await self._receive()
            start += self._unread[: min(left, KEPT - len(start))]
        self._unread = self._unread[left:]
        return start

    async def _receive(self):
        await asyncio.sleep(0)  # A socket that always has bytes must not keep the loop to itself.
        if data := await asyncio.get_running_loop().sock_recv(self._connection, 1 << 18):
            return data
        raise ConnectionError("closed before the end of a message")


class Source:
    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=8192)
        self._listener.setblocking(False)
        # Thousands of replies must wait here, and not in the kernel's memory.
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.close()

    @asynccontextmanager
    async def serving(self, floods):
        """It hangs up afterwards, or the proxy would rightly keep its idle connections."""
        self._floods, self._calls, self._gathered = floods, 0, asyncio.Event()
        async with asyncio.TaskGroup() as group:
            self._group, self._tasks = group, []
            self._start(self._accept())
            self._start(self._gather())
            yield
            for task in self._tasks:
                task.cancel()

    def _start(self, work):
        self._tasks.append(task := self._group.create_task(work))
        return task

    async def _accept(self):
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            task = self._start(self._answer(connection))
            task.add_done_callback(lambda _, connection=connection: connection.close())

    async def _gather(self):
        """Limits can keep some calls from ever coming."""
        wanted, seen = sum(each.connections for each in self._floods if each.is_gathered), 0
        while not seen or seen < self._calls < wanted:
            seen = self._calls
            await asyncio.sleep(QUIET if seen else 0.05)
        self._gathered.set()

    async def _answer(self, connection):
        requests = Messages(connection)
        with suppress(ConnectionError):
            while True:
                reply = await self._reply_to(await requests.read())
                await asyncio.get_running_loop().sock_sendall(connection, reply)

    async def _reply_to(self, request):
        number = int(re.search(rb"flood-(\d+)", request)[1])
        if request.startswith(b"POST /v2/crawl"):
            return response({"success": True, "id": f"flood-{number}-{uuid.uuid4()}"})
        flood = self._floods[number]
        if flood.is_gathered:
            self._calls += 1
            await self._gathered.wait()
        return flood.reply
