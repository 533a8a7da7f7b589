"""What the process no longer needs is freed at once."""

import asyncio
import gc
import socket
from pathlib import Path

import pytest
import uvloop

from proxy.limits.limiter import Limiter
from proxy.policy.load import load
from proxy.runtime.memory import no_collections
from proxy.runtime.state import InForce, State
from proxy.telemetry.audit import Audit
from proxy.telemetry.output import Output
from proxy.wire.capacity import Capacity
from proxy.wire.connection import Connection, Listener
from proxy.wire.link import Link
from proxy.wire.reader import RequestReader

PRESETS = sorted((Path(__file__).parents[2] / "policies").glob("*.yaml"))


@pytest.mark.parametrize("path", PRESETS, ids=lambda path: path.stem)
def test_a_replaced_policy_is_freed_without_a_collection(path):
    """The collector may not run for hours, and never frees what start-up has frozen."""
    state = State(Audit(output := Output(2), None), Limiter(None), Capacity(8, 8), None, None)
    InForce(load(path), state, None)  # The first makes what all policies share.
    gc.collect()
    InForce(load(path), state, None)
    assert gc.collect() == 0
    output.close()


def test_a_closed_connection_is_freed_without_a_collection():
    async def scene():
        capacity = Capacity(8, 8)
        for each in (Connection(Listener(None, capacity, True)), Link(capacity)):
            ours, theirs = socket.socketpair()
            await asyncio.get_running_loop().create_connection(lambda each=each: each, sock=ours)
            theirs.close()
        await asyncio.sleep(0.1)

    def alive():
        return sum(type(each) in (RequestReader, Link) for each in gc.get_objects())

    gc.collect()
    before = alive()
    with no_collections():
        uvloop.run(scene())
        assert alive() == before
