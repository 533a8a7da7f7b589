"""`firescreen mock`"""

import logging
from argparse import Namespace

from proxy.address import Address
from proxy.errors import Failure
from proxy.mock.app import Mock
from proxy.policy.units import duration
from proxy.runtime import memory, process
from proxy.wire import capacity
from proxy.wire.server import Server

log = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    try:
        mock = Mock(duration(options.latency))
    except ValueError as error:
        raise Failure(f"--latency {options.latency!r} {error}") from None
    process.run(_serve(mock, options.listen))


async def _serve(mock: Mock, address: Address) -> None:
    stop, server = process.stop_signal(), Server(address, mock.handle, capacity.measure(), None)
    await server.start()
    memory.settle_in()
    log.info("a mock Firecrawl, whose results are made up, is serving on %s", server.url)
    await stop.wait()
    await server.stop(0)
    log.info("the mock took %d calls and charged %d credits", mock.calls, mock.credits)
