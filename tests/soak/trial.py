"""One trial: its upstream, its proxy, and what it reports."""

import asyncio
import os
import re
import resource
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from time import monotonic

from tests.soak.client import PATIENCE, Client, get, search
from tests.soak.upstream import Upstream
from tests.support.processes import Proxy

MIB = 1 << 20
MAX_DATA = 2048 * MIB  # so that a proxy with no bound dies before the machine does
ESTABLISHED = "01"  # in /proc/net/tcp

PLAIN_POLICY = """
version: 1
upstreams:
  only: {url: {env: UPSTREAM}, timeout: 10m}
routes:
  /v2/search: &search
    operation: search
    auth: none
    fields: {query: allow, padding: drop, sources: allow}
  /sources: {<<: *search, reply: sources}
  /mcp: {auth: none, tools: {firecrawl_search: {fields: [query]}}}
"""


class Watched(Proxy):
    """A proxy, with what the kernel knows of it."""

    def memory(self, measure="VmRSS"):
        """In MiB. VmHWM is the peak."""
        return int(re.search(rf"{measure}:\s*(\d+)", self._proc("status").read_text())[1]) / 1024

    def descriptors(self):
        return len(list(self._proc("fd").iterdir()))

    def open_files(self):
        """What each descriptor leads to: a path, a kind such as `pipe`, or a live peer's port."""
        rows = [line.split() for line in self._proc("net/tcp").read_text().splitlines()[1:]]
        live = (row for row in rows if row[3] == ESTABLISHED)
        ports = {f"socket:[{row[9]}]": int(row[2].partition(":")[2], 16) for row in live}
        found = Counter()
        for each in self._proc("fd").iterdir():
            with suppress(FileNotFoundError):
                target = str(each.readlink())
                found[ports.get(target, re.sub(r":\[\d+]", "", target))] += 1
        return found

    def processor_time(self):
        user, system = self._proc("stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def forget_peak(self):
        self._proc("clear_refs").write_text("5")

    def _proc(self, name):
        return Path("/proc", str(self.process.pid), name)


class Trial:
    def __init__(self, folder, seconds, cleanup):
        self.folder, self.seconds, self.cleanup = folder, seconds, cleanup
        self.violations = Counter()
        self.tls = None
        self.proxy = None

    def note(self, text):
        print(f"  {text}", flush=True)

    def expect(self, holds, promise, found=""):
        """Only the first violation of each promise is printed."""
        if not holds:
            self.violations[promise] += 1
            if self.violations[promise] == 1:
                self.note(f"VIOLATED: {promise}: {str(found)[:2000]}")

    async def eventually(self, promise, measure, holds):
        deadline = monotonic() + PATIENCE
        while not holds(found := measure()) and monotonic() < deadline:
            await asyncio.sleep(0.05)
        self.expect(holds(found), promise, found)

    async def upstream(self):
        upstream = self.cleanup.enter_context(Upstream())
        await upstream.start()
        return upstream

    def serve(self, policy, descriptors=None, memory=MAX_DATA, **env):
        caps = {resource.RLIMIT_DATA: memory, resource.RLIMIT_NOFILE: descriptors}
        self.proxy = Watched(self.folder, policy, env=env, preexec_fn=partial(set_caps, caps))
        self.cleanup.callback(self.proxy.kill)
        self._descriptors = self.proxy.wait_until_serving().descriptors()
        return self.proxy

    async def stop(self):
        proxy, self.proxy = self.proxy, None
        is_up = proxy.process.poll() is None
        status = await asyncio.to_thread(proxy.stop)
        self.expect(is_up and status == 0, "the proxy runs until SIGTERM", proxy.log[-2000:])
        _, _, crash = proxy.log.partition("Traceback")
        self.expect(not crash, "the log holds no traceback", crash)

    async def connect(self):
        client = await Client.connect(self.proxy.address, self.tls)
        self.cleanup.callback(client.close)
        return client

    async def ask(self, request):
        """On a connection of its own. None if that is closed with no answer."""
        try:
            client = await self.connect()
        except ConnectionResetError:
            return None
        try:
            return await client.ask(request)
        finally:
            client.close()

    async def expect_probes(self, when):
        for path in ("/healthz", "/readyz"):
            reply = await self.ask(get(path))
            self.expect(reply and reply.status == 200, f"{path} answers {when}", reply)

    async def expect_service(self, when):
        await self.expect_probes(when)
        reply = await self.ask(search("answer"))
        self.expect(reply and reply.status == 200, f"a search is served {when}", reply)

    async def expect_descriptors_back(self):
        before, measure = self._descriptors, self.proxy.descriptors
        await self.eventually("descriptors come back", measure, lambda now: now <= before)
        self.note(f"descriptors: {before} before, {measure()} after")

    def expect_memory(self, most):
        peak = self.proxy.memory("VmHWM")
        self.expect(peak <= most, f"memory stays under {most} MiB", peak)
        return f"peak {peak:.0f} MiB"


def set_caps(caps):
    for kind, cap in caps.items():
        if cap:
            resource.setrlimit(kind, (cap, cap))


async def run(story, seconds):
    """Run one trial, and return how many promises were broken."""
    print(story.__doc__.splitlines()[0], flush=True)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        trial = Trial(Path(folder), seconds, cleanup)
        try:
            await story(trial)
        except Exception:
            trial.expect(False, "the trial runs to its end", traceback.format_exc()[-2000:])
        if trial.proxy:
            await trial.stop()
    return len(trial.violations)
