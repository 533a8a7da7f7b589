"""Coroutines that run without a task."""

import asyncio
from contextvars import ContextVar

import pytest
import uvloop

from proxy.address import Address
from proxy.wire import eager
from proxy.wire.capacity import Capacity
from proxy.wire.messages import Response
from proxy.wire.server import Server

WHO = ContextVar("who", default="nobody")


async def together(*coroutines):
    """Wake them all in one batch, and let them finish."""
    batch = eager.Batch()

    async def parked(signal, coroutine):
        await signal
        await coroutine

    for coroutine in coroutines:
        eager.run(parked(signal := eager.Signal(), coroutine))
        signal.wake(batch)
    await turns()


async def turns():
    for _ in range(10):
        await asyncio.sleep(0)


def test_a_batch_takes_each_step_together():
    seen = []

    async def work(name):
        for step in "12":
            seen.append(name + step)
            await eager.in_step()

    uvloop.run(together(work("a"), work("b")))
    assert seen == ["a1", "b1", "a2", "b2"]


def test_a_signal_wakes_once_and_is_not_remembered():
    seen, signal, batch = [], eager.Signal(), eager.Batch()

    async def work():
        for number in range(2):
            await signal
            seen.append(number)

    async def main():
        signal.wake(batch)
        eager.run(work())
        await turns()
        assert seen == []
        signal.wake(batch)
        signal.wake(batch)
        await turns()

    uvloop.run(main())
    assert seen == [0]


@pytest.mark.parametrize("spoil", [asyncio.Future.cancel, lambda f: f.set_exception(KeyError())])
def test_a_future_that_fails_or_is_cancelled_ends_only_its_own_coroutine(spoil, caplog):
    seen = []

    async def work(future):
        try:
            seen.append(await future)
        finally:
            seen.append("settled")

    async def main():
        spoilt, good = asyncio.Future(), asyncio.Future()
        eager.run(work(spoilt))
        eager.run(work(good))
        spoil(spoilt)
        good.set_result("result")
        await turns()

    uvloop.run(main())
    assert seen == ["settled", "result", "settled"]
    assert caplog.messages == ["a coroutine failed"]


def test_each_coroutine_has_context_variables_of_its_own():
    seen = []

    async def work(name):
        before = WHO.get()
        WHO.set(name)
        await eager.in_step()
        await asyncio.create_task(asyncio.sleep(0))
        seen.append((before, WHO.get()))

    async def main():
        WHO.set("starter")
        await together(work("a"), work("b"))
        assert WHO.get() == "starter"

    uvloop.run(main())
    assert seen == [("nobody", "a"), ("nobody", "b")]


async def exchange(handler, capacity, count):
    """Send requests down one connection, and return all that comes back."""
    server = Server(Address("127.0.0.1", 0), handler, capacity, None)
    await server.start()
    reader, writer = await asyncio.open_connection(*server.address)
    writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * count)
    writer.write_eof()
    try:
        return await asyncio.wait_for(reader.read(), 20)
    finally:
        writer.close()
        await server.stop(0)


def test_a_call_does_not_inherit_from_the_last_on_its_connection():
    async def handler(request):
        found = WHO.get()
        WHO.set("the last call")
        return Response(200, found.encode())

    assert uvloop.run(exchange(handler, Capacity(8, 8), 3)).count(b"nobody") == 3


def test_a_call_whose_future_is_cancelled_gives_its_place_back():
    async def handler(request):
        future = asyncio.Future()
        asyncio.get_running_loop().call_soon(future.cancel)
        await future

    assert uvloop.run(exchange(handler, capacity := Capacity(8, 8), 1)) == b""
    assert capacity.calls == 0
