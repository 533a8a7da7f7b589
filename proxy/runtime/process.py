"""The process around a service: its event loop, its log, and its signals."""

import asyncio
import logging
import signal
import sys
from collections.abc import Coroutine
from typing import Any

import uvloop

from proxy.telemetry.output import Diagnostics


def run(main: Coroutine[Any, Any, None]) -> None:
    # Only our own log: httpx's would show URLs, and could show more.
    diagnostics, log = Diagnostics(), logging.getLogger("proxy")
    logging.basicConfig(handlers=[diagnostics], level=logging.ERROR)
    log.setLevel(logging.INFO)
    # The event loop takes the interpreter lock for every callback. A reload must hand it back soon.
    sys.setswitchinterval(0.0002)
    try:
        uvloop.run(main)
    finally:
        diagnostics.close()


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
