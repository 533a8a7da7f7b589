"""One caller who sends only legal requests, as many and as large as it can, and a bystander."""

import asyncio
import json
import re
import resource
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.source import Messages
from tests.support.upstream import response

POLICY = """
version: 1
store: {{path: spend.db}}
upstreams: {{large: {{url: "{large}"}}, usual: {{url: "{usual}"}}}}
auth: {{keys: {{mode: api_key, keys: {{hog: {{secret: hog}}, ann: {{secret: ann}}}}}}}}
limits: {{once: {{rate: 1/day}}}}
x-search: &search {{operation: search, auth: keys, upstream: large}}
x-page: &page {{page_content: true, fields: [url]}}
routes:
  /small: {{<<: *search, upstream: usual, fields: [query]}}
  /search: {{<<: *search, fields: [query], results: {{deny_domains: [bad.example]}}}}
  /limited: {{<<: *search, limits: once, fields: [query, includeDomains]}}
  /scrape: {{<<: [*page, *search], operation: scrape}}
  /v1/scrape: {{<<: [*page, *search], operation: scrape}}
  /cached: {{<<: [*page, *search], operation: scrape, cache: {{ttl: 1h}}}}
  /pipelined: {{<<: [*page, *search], operation: scrape, cache: {{ttl: 1h}}}}
  /map: {{<<: [*page, *search], operation: map, results: {{deny_domains: [bad.example]}}}}
  /crawl: {{<<: [*page, *search], operation: crawl, results: {{deny_domains: [bad.example]}}}}
  /mcp:
    auth: keys
    upstream: large
    tools: {{firecrawl_scrape: {{<<: *page, cache: {{ttl: 1h}}}}, firecrawl_map: *page}}
  /uncached:
    auth: keys
    upstream: large
    tools: {{firecrawl_scrape: *page, firecrawl_crawl: *page}}
"""
URL = {"url": "https://example.com/"}
CROWD = 3000  # connections. Each takes two descriptors here, and two in the proxy.
DESCRIPTORS = 8192
PATIENCE = 180


class Flood(NamedTuple):
    path: str
    body: object
    reply: bytes  # from the upstream, to each request
    connections: int
    reads: bool = True
    padding: int = 0  # bytes of one more header
    pipelined: int = 1  # requests on each connection
    is_gathered: bool = False  # The upstream answers no call until it has them all.
    is_job: bool = False  # A crawl is started first, and each call asks for another part of it.


def _page(megabytes):
    text = "A line of a long page, with an é.\n" * int(megabytes * 25_000)
    return response({"success": True, "data": {"markdown": text, "metadata": URL}})


def _links(count):
    hosts = ("bad.example" if n % 100 == 0 else "example.com" for n in range(count))
    links = [
        {"url": f"https://{host}/page/{n}", "title": "A title"} for n, host in enumerate(hosts)
    ]
    return response({"success": True, "links": links})


def _job_pages():
    text, hosts = "A line of a long page, with an é.\n" * 2500, ["bad.example", "example.com"] * 50
    pages = [{"markdown": text, "metadata": {"url": f"https://{host}/"}} for host in hosts]
    return response({"status": "completed", "completed": 100, "total": 100, "data": pages})


def _tool(name, id=1, arguments=URL):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


_NOTHING = response({"success": True, "data": {"web": []}})
_TINY_HITS = b'{"success":true,"data":{"web":[%b{"url":"a"}]}}'
_DENSE = {"query": "q", "origin": [{}] * 660}
_PART = {"id": "$JOB", "skip": "$SKIP"}
_DOMAINS = [f"d{n}.io" for n in range(22_000)]

OF_CALLS: dict[str, Callable[[], Flood]] = {
    "bodies of 85,000 objects": lambda: Flood(
        "/search", {"query": "q", "origin": [{}] * 85_000}, _NOTHING, 150
    ),
    "22,000 domains, over the rate": lambda: Flood(
        "/limited", {"query": "q", "includeDomains": _DOMAINS}, _NOTHING, 16
    ),
    "equal tool calls": lambda: Flood("/mcp", _tool("firecrawl_scrape"), _page(2.5), 200),
    "batches of equal tool calls": lambda: Flood(
        "/mcp", [_tool("firecrawl_scrape", n) for n in range(20)], _page(2.5), 20
    ),
    "replies that are never read": lambda: Flood("/cached", URL, _page(7), 120, reads=False),
    "63 MiB of tiny hits": lambda: Flood(
        "/search", {"query": "q"}, response(_TINY_HITS % (b'{"url":"a"},' * 5_500_000)), 2
    ),
    "pages of 50 MB": lambda: Flood("/scrape", URL, _page(50), 24),
    "pages of 50 MB, rewritten": lambda: Flood("/v1/scrape", URL, _page(50), 4),
    "maps of 100,000 links": lambda: Flood("/map", URL, _links(100_000), 16),
    "maps of 100,000 links, as results": lambda: Flood(
        "/mcp", _tool("firecrawl_map"), _links(100_000), 16
    ),
    "thousands of pipelines, never read": lambda: Flood(
        "/pipelined", URL, _page(0.065), CROWD, reads=False, pipelined=200
    ),
    "long pipelines": lambda: Flood("/pipelined", URL, _page(0.001), 8, pipelined=1000),
    "thousands of 2 KB bodies with long heads": lambda: Flood(
        "/search", _DENSE, _NOTHING, CROWD, padding=12_000, is_gathered=True
    ),
    "thousands of 60 KB results at once": lambda: Flood(
        "/uncached", _tool("firecrawl_scrape"), _page(0.06), CROWD, is_gathered=True
    ),
    "thousands of 300 KB pages at once": lambda: Flood(
        "/scrape", URL, _page(0.3), CROWD, is_gathered=True
    ),
}
OF_JOBS = {
    "a job's pages, 10 MB at a time": lambda: Flood(
        "/crawl/$JOB?skip=$SKIP", None, _job_pages(), 40, is_gathered=True, is_job=True
    ),
    "a job's pages, as results": lambda: Flood(
        "/uncached",
        _tool("firecrawl_check_crawl_status", arguments=_PART),
        _job_pages(),
        40,
        is_gathered=True,
        is_job=True,
    ),
}
FLOODS = OF_CALLS | OF_JOBS


class Outcome(NamedTuple):
    statuses: Counter  # of the floods
    bystander: Counter
    longest_wait: float  # of the bystander
    peak: int  # of the proxy's memory, in bytes


def run(proxy, source, *floods):
    """`source` is the upstream that POLICY calls large."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, DESCRIPTORS), hard))
    return beside(proxy, lambda: asyncio.run(_flood(proxy, source, _within_one_crowd(floods))))


def beside(proxy, work):
    """The bystander searches until `work` is done. That gives its own statuses."""
    bystander, waits, done = Counter(), [], threading.Event()

    def watch():
        while not done.wait(0.02) or not waits:
            began = time.monotonic()
            bystander[proxy.search("/small", key="ann").status_code] += 1
            waits.append(time.monotonic() - began)

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            statuses = work()
        finally:
            done.set()
        watching.result()
    return Outcome(statuses, bystander, max(waits), peak_memory(proxy))


def peak_memory(proxy):
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return int(re.search(r"HWM:\s+(\d+)", status)[1]) << 10


def _within_one_crowd(floods):
    crowds = sum(each.connections == CROWD for each in floods)
    return [
        each._replace(connections=CROWD // crowds) if each.connections == CROWD else each
        for each in floods
    ]


async def _flood(proxy, source, floods):
    async with asyncio.timeout(PATIENCE), source.serving(floods):
        sends = []
        for number, flood in enumerate(floods):
            if flood.is_job:
                job = await asyncio.to_thread(_start_job, proxy, number)
                each = [_request(flood, number, job, 1 + n) for n in range(flood.connections)]
            else:
                each = [_request(flood, number) * flood.pipelined] * flood.connections
            sends += [_send(proxy.address, flood, requests) for requests in each]
        return Counter(status for each in await asyncio.gather(*sends) for status in each)


def _start_job(proxy, number):
    body = {"url": f"https://example.com/flood-{number}"}
    return proxy.http.post("/crawl", json=body, headers={"X-Api-Key": "hog"}).json()["id"]


def _request(flood, number, job="", skip=0):
    """The flood's number goes in its query, URL or job, so that the upstream knows its reply."""

    def fill(text):
        text = text.replace('"q"', f'"flood-{number}"').replace(".com/", f".com/flood-{number}")
        return text.replace("$JOB", job).replace("$SKIP", str(skip))

    body = "" if flood.body is None else fill(json.dumps(flood.body, separators=",:"))
    head = f"{'POST' if body else 'GET'} {fill(flood.path)} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"X-Api-Key: hog\r\nX-Padding: {'x' * flood.padding}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


async def _send(address, flood, requests):
    """The status of each reply, or None where none was read."""
    loop = asyncio.get_running_loop()
    with socket.socket() as connection:
        connection.setblocking(False)
        if not flood.reads:  # Loopback's own sizes would let the kernel take megabytes of replies.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        await loop.sock_connect(connection, address)
        if not flood.reads:
            with suppress(ConnectionError):
                await loop.sock_sendall(connection, requests)
            return await asyncio.sleep(2, [None])
        sending = asyncio.create_task(loop.sock_sendall(connection, requests))
        replies, statuses = Messages(connection), []
        with suppress(ConnectionError):  # The proxy cuts off those whose backlog fills its buffers.
            for _ in range(flood.pipelined):
                statuses.append(int((await replies.read())[9:12]))
        with suppress(ConnectionError):
            await sending
        return statuses + [None] * (flood.pipelined - len(statuses))
