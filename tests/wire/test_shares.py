"""The account of memory, under calls that come and go at random."""

import asyncio
import random
import socket

import pytest
import uvloop

from proxy.address import Address
from proxy.wire.capacity import Capacity
from proxy.wire.messages import Response
from proxy.wire.server import BEAT, Server
from proxy.wire.shares import Hold, Need, Shares

LARGEST = 200 << 20
BOUND, SHARE = 128 << 20, 48 << 20


def usual_shares():
    shares = Shares()
    shares.set_memory(512 << 20)
    return shares


async def crowd(seed):
    dice, shares, holds = random.Random(seed), usual_shares(), []

    async def call(caller):
        holds.append(hold := Hold(shares, caller))
        steps = [(dice.randrange(8 << 20), Need.BODY)]
        steps += [(int(LARGEST / 2 * dice.random() ** 6), need) for need in [*Need][1:]]
        for size, need in steps:
            if (granted := hold.grow(size, need)) is not None:
                if dice.random() < 0.1:
                    hold.stop_waiting()
                if not await granted:
                    break
            others = sorted(each.size for each in holds if each.caller == caller)[:-1]
            assert shares.total == sum(each.size for each in holds) <= BOUND + LARGEST + (8 << 20)
            assert sum(others) <= SHARE
            for _ in range(dice.randrange(4)):
                await asyncio.sleep(0)
        hold.keep_unsent(hold.size // 2)
        await asyncio.sleep(0)
        hold.keep_unsent(0)

    await asyncio.wait_for(asyncio.gather(*(call(dice.choice("abcde")) for _ in range(100))), 30)
    return shares.total


@pytest.mark.parametrize("seed", range(20))
def test_every_call_ends_within_the_bounds_and_nothing_stays_held(seed):
    assert asyncio.run(crowd(seed)) == 0


def test_a_caller_who_does_not_read_waits_alone_and_cannot_overdraw():
    async def scene():
        shares = usual_shares()
        unread, more, other = Hold(shares, "hog"), Hold(shares, "hog"), Hold(shares, "ann")
        unread.keep_unsent(SHARE)
        granted = more.grow(1, Need.REPLY)
        assert other.grow(3 * SHARE, Need.REPLY) is None
        other.keep_unsent(0)
        assert not granted.done()
        unread.keep_unsent(0)
        assert granted.result()

    asyncio.run(scene())


def test_one_callers_overdraft_takes_no_room_from_the_others():
    async def scene():
        shares = usual_shares()
        assert Hold(shares, "hog").grow(LARGEST, Need.ARRIVING) is None
        assert Hold(shares, "ann").grow(1 << 20, Need.BODY) is None
        assert Hold(shares, "ann").grow(1 << 20, Need.REPLY) is None

    asyncio.run(scene())


def test_replies_that_wait_to_arrive_do_not_hold_up_one_that_has():
    async def scene():
        shares = usual_shares()
        holds = [Hold(shares, "hog") for _ in range(100)]
        grants = [each.grow(1 << 20, Need.ARRIVING) for each in holds]
        assert not grants[-1].done()
        assert holds[0].grow(1 << 20, Need.REPLY) is None

    asyncio.run(scene())


def test_a_reply_counts_whole_until_its_last_byte_is_taken():
    size, capacity = 40 << 20, Capacity(8, 8)
    capacity.shares = usual_shares()

    async def answer(request):
        request.hold = Hold(capacity.shares, "hog")
        request.hold.keep_unsent(size)
        return Response(200, bytes(size))

    async def scene():
        server = Server(Address("127.0.0.1", 0), answer, capacity, None)
        await server.start()
        reader, writer = await asyncio.open_connection(*server.address)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        writer.write(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(size // 2)
        await asyncio.sleep(BEAT + 0.1)
        assert capacity.shares.total == size
        await reader.readexactly(size // 2)
        while capacity.shares.total:
            await asyncio.sleep(0.01)
        writer.close()
        await server.stop(0)

    uvloop.run(asyncio.wait_for(scene(), 30))
