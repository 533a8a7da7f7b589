"""Lines, with their polling turned off: each waiting call must be woken by the one before it."""

import asyncio
import json
import random
from contextlib import asynccontextmanager

import pytest

from proxy.limits import queue
from proxy.runtime.service import Service
from proxy.wire import eager
from proxy.wire.dialer import Dialer
from proxy.wire.link_errors import Late, Unreachable
from proxy.wire.messages import Peer, Request
from tests.fuzz.rig import Transport
from tests.support.spending import AUTH, FOUND
from tests.support.upstream import response

POLICY = f"""
version: 1
upstreams:
  main: {{url: "http://127.0.0.1:9"}}
  small: {{url: "http://127.0.0.1:9/small", limits: [engine]}}
{AUTH}
limits:
  slot: {{concurrent: 1, per: all, wait: 1h}}
  once: {{rate: 1/hour}}
  own: {{concurrent: 2, wait: 1h}}
  team: {{concurrent: 3, per: team, wait: 1h}}
  engine: {{concurrent: 2, per: all, wait: 1h}}
  some: {{rate: 60/hour}}
routes:
  /slot: {{<<: *route, upstream: main, limits: [slot]}}
  /once: {{<<: *route, upstream: main, limits: [once]}}
  /both: {{<<: *route, upstream: main, limits: [slot, once]}}
  /spare: {{<<: *route, upstream: [main, small], limits: [slot]}}
  /busy: {{<<: *route, upstream: [small, main], limits: [own, team, some]}}
  /cached: {{<<: *route, upstream: [main, small], limits: [team, own, some], cache: 1ms}}
"""
FAILED = response(b"", 500)


class Stage:
    """A whole proxy but for its sockets. Each exchange lasts until the test ends it."""

    def __init__(self, service):
        self.service, self.sent, self.open = service, [], []

    async def connect(self, link, time_left):
        def on_write(message):
            self.sent.append(json.loads(message.partition(b"\r\n\r\n")[2])["query"])
            self.open.append(link)

        Transport(link, on_write)

    def call(self, path, query, key="ann"):
        async def call():
            status.set_result((await self.service.handle(request)).status)

        body, status = json.dumps({"query": query}).encode(), asyncio.Future()
        status.peer = Peer("127.0.0.1")
        request = Request(status.peer, b"POST", path.encode(), {b"x-api-key": key.encode()})
        request.body = body
        eager.run(call())
        return status

    async def answer(self, outcome=FOUND, position=0):
        while not self.open:
            await asyncio.sleep(0.001)
        link = self.open.pop(position)
        if isinstance(outcome, bytes):
            link.data_received(outcome)
        else:
            link._fail(outcome)


@pytest.fixture
def stage(tmp_path, monkeypatch):
    @asynccontextmanager
    async def stage(store="", poll=3600):
        (path := tmp_path / "policy.yaml").write_text(POLICY + store)
        stage = Stage(service := Service(path, lambda policy: policy))
        monkeypatch.setattr(Dialer, "connect", stage.connect)
        monkeypatch.setattr(queue, "POLL", poll)
        with (tmp_path / "audit").open("wb") as audit:
            async with service.running(audit.fileno()), asyncio.timeout(60):
                limiter = service.state.limiter
                if limiter.ledger:
                    limiter.ledger.store.patience = 60
                yield stage
        assert not (limiter._queues or limiter._memory._slots or service.state.cache.flights)
        assert not (limiter.ledger and limiter.ledger._leases)

    return stage


def drive(test):
    def driven(stage):
        async def run():
            async with stage() as entered:
                await test(entered)

        asyncio.run(run())

    return driven


@drive
async def test_calls_go_in_the_order_that_they_came(stage):
    calls = [stage.call("/slot", str(number)) for number in range(3)]
    for number in range(3, 9):
        await stage.answer()
        await calls[number - 3]  # the slot is free now, and the next in the queue has not run yet
        calls.append(stage.call("/slot", str(number)))
    for _ in range(3):
        await stage.answer()
    assert await asyncio.gather(*calls) == [200] * 9
    assert stage.sent == [*"012345678"]


@drive
async def test_a_newcomer_cannot_take_the_slot_of_the_only_queued_call(stage):
    calls = [stage.call("/slot", "held"), stage.call("/slot", "waiting")]
    calls[0].add_done_callback(lambda _: calls.append(stage.call("/slot", "new")))
    for _ in range(3):
        await stage.answer()
    await calls[2]
    assert stage.sent == ["held", "waiting", "new"]


@drive
async def test_a_line_is_bounded_and_its_calls_keep_their_places(stage):
    calls = [stage.call("/slot", "q") for _ in range(queue.MAX_WAITING + 1)]
    assert await stage.call("/slot", "one too many") == 429
    [line] = stage.service.state.limiter._queues.values()
    line.advance()  # as a poll does, though there is no room
    assert await stage.call("/slot", "one too many") == 429
    for _ in calls:
        await stage.answer()
    assert set(await asyncio.gather(*calls)) == {200}


@drive
async def test_a_waiting_call_holds_nothing_and_blocks_nobody_once_refused(stage):
    held, waiting = stage.call("/slot", "held"), stage.call("/both", "waiting")
    last, other = stage.call("/slot", "last"), stage.call("/once", "other")
    for _ in range(3):
        await stage.answer()
    assert await asyncio.gather(held, other, waiting, last) == [200, 200, 429, 200]
    assert stage.sent == ["held", "other", "last"]


@drive
async def test_callers_who_left_the_line_are_not_sent_and_block_nobody(stage):
    held, *gone, last = [stage.call("/slot", query) for query in ["held", *["gone"] * 50, "last"]]
    for call in gone:
        call.peer.gone = True
    await stage.answer()
    await stage.answer()
    assert await asyncio.gather(held, last) == [200, 200]
    assert stage.sent == ["held", "last"]


@drive
async def test_a_call_that_fails_over_does_not_queue_again(stage):
    calls = [stage.call("/spare", "first"), stage.call("/spare", "second")]
    for outcome in (FAILED, FOUND, FOUND):
        await stage.answer(outcome)
    assert await asyncio.gather(*calls) == [200, 200]
    assert stage.sent == ["first", "first", "second"]


@pytest.mark.parametrize("store", ["none", "sqlite", "redis"])
def test_every_call_of_a_random_crowd_ends_and_leaves_nothing_held(stage, store, request):
    dice = random.Random(5)
    outcomes = [FOUND, FOUND, response(b"", 429, retry_after="0"), FAILED, response(b"?")]
    line = {"none": "", "sqlite": "store: {path: spend.db}"}.get(store)
    if store == "redis":
        line = f"store: {request.getfixturevalue('redis').store}"

    async def crowd():
        async with stage(line, poll=0.05) as entered:
            calls = []
            while len(calls) < 400 or not all(call.done() for call in calls):
                if len(calls) < 400:
                    path, key = (
                        dice.choice(["/busy", "/cached"]),
                        dice.choice(["ann", "bob", "cat"]),
                    )
                    calls.append(entered.call(path, dice.choice("abc"), key))
                    if dice.random() < 0.1:
                        dice.choice(calls).peer.gone = True
                assert len(entered.open) <= 5  # three for one team, and two for a lone caller
                if entered.open and dice.random() < 0.6:
                    outcome = dice.choice([*outcomes, Late("is late"), Unreachable("is away")])
                    await entered.answer(outcome, dice.randrange(len(entered.open)))
                await asyncio.sleep(dice.choice([0, 0.001]))
            assert {call.result() for call in calls} - {503} == {200, 429, 499, 502, 504}

    asyncio.run(crowd())
