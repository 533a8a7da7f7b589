"""`firescreen serve`"""

import logging
import os
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy import build
from proxy.address import Address
from proxy.admin.app import Admin
from proxy.cli.presets import DEFAULT, write_demo
from proxy.errors import Failure
from proxy.policy.model import Policy
from proxy.runtime import memory, process
from proxy.runtime.serve import serve
from proxy.runtime.service import Service
from proxy.wire import capacity
from proxy.wire.server import Server

log = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    if options.demo and options.policy:
        raise Failure("--demo has its own policy; to try yours, point it at `firescreen mock`")
    if options.demo:
        with TemporaryDirectory(prefix="firescreen-") as folder:
            process.run(_serve(options, write_demo(Path(folder))))
    else:
        process.run(_serve(options, options.policy or DEFAULT))


async def _serve(options: Namespace, path: Path) -> None:
    if options.demo:
        from proxy.mock.app import Mock

        mock = Server(Address("127.0.0.1", 0), Mock().handle, capacity.measure(), None)
        await mock.start()
        os.environ.update(FIRESCREEN_UPSTREAM_URL=mock.url, FIRECRAWL_API_KEY="")
    with memory.no_collections():
        service = Service(path, partial(_adjust, options), options.watch)
    log.info("starting version %s", build.describe())
    await serve(
        service, lambda state: Admin(state).handle, partial(_announce, options, service.policy)
    )


def _adjust(options: Namespace, policy: Policy) -> Policy:
    policy = replace(
        policy, listen=options.listen or policy.listen, admin=options.admin or policy.admin
    )
    if not options.policy and not policy.listen.is_local:
        raise Failure(
            f"with no policy anyone may call, so {policy.listen} is refused;"
            " listen on 127.0.0.1, or start a policy with `firescreen init`"
        )
    if not policy.admin.is_local and not policy.admin_token:
        raise Failure(
            f"--admin {policy.admin} is open to the network; add admin_token to the policy"
        )
    return policy


def _announce(options: Namespace, policy: Policy, url: str) -> None:
    if options.demo:
        if url.startswith("unix:"):
            url = f"--unix-socket {url.removeprefix('unix:')} http://localhost"
        log.info("this is a demo: results come from the built-in mock, and are made up. Try:")
        log.info("""  curl %s/v2/search -d '{"query": "policy proxies", "limit": 3}'""", url)
        log.info("""  curl %s/v2/scrape -d '{"url": "https://example.com"}'""", url)
    elif not options.policy:
        log.info(
            "no policy was given, so anyone on this machine may search %s",
            policy.upstreams["firecrawl"].url,
        )
