"""`firescreen stdio`"""

import asyncio
import os
import sys
from argparse import Namespace

from proxy.errors import Failure, listing
from proxy.policy.model import Policy, Route, clean_path
from proxy.runtime import memory, process
from proxy.runtime.serve import DRAIN
from proxy.runtime.service import Service
from proxy.surfaces.mcp.stdio import Bridge

KEY_VARIABLE = "FIRESCREEN_API_KEY"


def run(options: Namespace) -> None:
    process.run(_serve(options))


async def _serve(options: Namespace) -> None:
    stop = process.stop_signal()
    with memory.no_collections():
        service = Service(options.policy, lambda policy: policy)
    route = _route(service.policy, options.route)
    credential = os.environ.get(KEY_VARIABLE, "").strip()
    if not credential and not route.anonymous:
        raise Failure(f"{route.path} needs a credential; set {KEY_VARIABLE} to the caller's key")
    async with service.running(sys.stderr.fileno()):
        memory.settle_in()
        bridge = Bridge(service.handle, route.path, credential)
        serving, stopped = asyncio.create_task(bridge.run()), asyncio.create_task(stop.wait())
        await asyncio.wait([serving, stopped], return_when=asyncio.FIRST_COMPLETED)
        bridge.close()
        await asyncio.wait([serving], timeout=DRAIN)


def _route(policy: Policy, path: str | None) -> Route:
    routes = {route.path: route for route in policy.routes.values() if route.tools}
    if not routes:
        raise Failure("the policy has no MCP route; add one, with tools")
    if path is None and len(routes) == 1:
        return next(iter(routes.values()))
    if path is None or clean_path(path) not in routes:
        raise Failure(f"choose an MCP route with --route: {listing(routes)}")
    return routes[clean_path(path)]
