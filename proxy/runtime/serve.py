"""Serving a policy on its listeners, until a signal says to stop."""

import asyncio
import logging
import sys
from collections.abc import Callable

from proxy.errors import Failure
from proxy.runtime import memory, process
from proxy.runtime.service import Service
from proxy.runtime.state import State
from proxy.wire.capacity import Capacity
from proxy.wire.messages import Handler
from proxy.wire.server import Server

log = logging.getLogger(__name__)

NOTICE = 0.25  # between failing readiness and closing, for requests that are already on their way
DRAIN = 30.0
LAST_WORDS = 0.5  # of the drain, for answering and auditing the calls that we give up on
ADMIN_CONNECTIONS, ADMIN_CALLS = 24, 16  # its own, so that it answers while the proxy is full


async def serve(
    service: Service, admin_for: Callable[[State], Handler], announce: Callable[[str], None]
) -> None:
    stop = process.stop_signal()  # No name here holds the policy, so that a reload can free it.
    async with service.running(sys.stdout.fileno()):
        state = service.state
        tls = service.tls.listening if service.tls else None
        public = Server(service.policy.listen, service.handle, state.capacity, tls)
        await public.start()
        state.url, servers = public.url, [public]
        try:
            own_capacity = Capacity(ADMIN_CONNECTIONS, ADMIN_CALLS)
            admin = Server(service.policy.admin, admin_for(state), own_capacity, None)
            await admin.start()
            servers.append(admin)
            log.info("console and metrics on %s", admin.url)
        except Failure as failure:
            log.warning("no admin listener: %s", failure)
        memory.settle_in()
        log.info("serving policy %s on %s", service.policy.hash, public.url)
        announce(public.url)
        await stop.wait()
        log.info("stopping, with %d calls in flight", state.capacity.calls)
        state.is_ready = False
        public.close_after_replies()
        asyncio.get_running_loop().call_later(DRAIN - LAST_WORDS, _give_up, state)
        await asyncio.sleep(NOTICE)
        for server in servers:
            await server.stop(DRAIN - NOTICE if server is public else 0)
        if state.capacity.calls:
            log.warning("calls that were cut off, after %d s: %d", DRAIN, state.capacity.calls)


def _give_up(state: State) -> None:
    """Every call that is left now ends, with an answer and an audit line. No more is sent."""
    state.capacity.close()
    state.limiter.close_queues()
