"""A policy at work, with the state that outlives it, and its reloads."""

import asyncio
import logging
import os
import signal
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from proxy.alerts.alerts import Alerts
from proxy.errors import Failure, listing
from proxy.gateway.jobs.follower import Follower
from proxy.limits.ledger import Ledger
from proxy.limits.limiter import Limiter
from proxy.limits.stores import store_at
from proxy.policy.load import load
from proxy.policy.model import Policy
from proxy.runtime.files import PASSED_OVER, Files, Snapshot
from proxy.runtime.memory import keep_giving_back, no_collections
from proxy.runtime.revocation import Revocations
from proxy.runtime.shadowing import Shadowing
from proxy.runtime.state import InForce, Reload, State
from proxy.runtime.tls import Tls, read_certificate
from proxy.runtime.watch import POLL, Watch
from proxy.telemetry import otel
from proxy.telemetry.audit import Audit
from proxy.telemetry.output import Output
from proxy.wire import capacity
from proxy.wire.messages import Request, Response

log = logging.getLogger(__name__)


class NeedsRestart(Failure):
    pass


class Service:
    state: State

    def __init__(self, path: Path, adjust: Callable[[Policy], Policy], watch: bool = False) -> None:
        """`adjust` lays the command line over each policy that is loaded, or refuses it."""
        self._path, self._adjust, self._in_place_too = path, adjust, watch
        self._files, self._revocations = Files(), Revocations(path)
        self._is_asked = False
        self._news = asyncio.Event()  # for the task that reloads
        self._judging_keys = asyncio.Lock()
        # Before the load, which may be long: with no handler, SIGHUP ends a process.
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self.ask_for_reload)
        self.policy, certificate = self._load()
        self._files.in_force = self._files.loaded()
        self.tls = Tls(certificate) if certificate else None

    def handle(self, request: Request) -> Awaitable[Response]:
        return self.state.in_force.front.handle(request)

    def ask_for_reload(self) -> None:
        self._is_asked = True
        self._news.set()

    @asynccontextmanager
    async def running(self, audit_descriptor: int) -> AsyncIterator[None]:
        store, ledger = self.policy.store, None
        if store is not None:
            ledger = Ledger(store_at(store))
            # Redis may simply be starting too. A file that cannot be opened stays that way.
            await ledger.open(must_answer=isinstance(store, Path))
        audit = Audit(Output(audit_descriptor), otel.start())
        limiter = Limiter(ledger)
        alerts = Alerts(ledger, limiter.jobs, limiter.watch) if ledger and limiter.jobs else None
        follower = Follower(limiter.jobs, audit) if limiter.jobs else None
        self.state = State(audit, limiter, capacity.measure(), alerts, follower)
        self._watch = Watch()
        self._shadowing = Shadowing(self.state, self._watch, self._in_place_too)
        # Two tasks, so that a long reload does not hold up a revocation.
        tasks = [asyncio.create_task(each) for each in (self._keep_watch(), self._keep_loading())]
        tasks.append(asyncio.create_task(keep_giving_back(self.state.capacity.shares)))
        try:
            self._install(InForce(self.policy, self.state, None))
            await self._shadowing.catch_up()
            tasks.append(asyncio.create_task(self._shadowing.keep_up()))
            self._look()
            tasks += [asyncio.create_task(follower.run())] if follower else []
            yield
        finally:
            for task in tasks:
                task.cancel()
            self._watch.close()
            if follower:
                await follower.close()
            audit.flush()
            if alerts:
                await alerts.close()
            if audit.tracer:
                await asyncio.to_thread(audit.tracer.close)
            if ledger:
                await ledger.close()
            if not audit.output.close() or audit.output.lost:
                log.warning("audit lines were lost, since they were not read in time")

    def _load(self) -> tuple[Policy, ssl.SSLContext | None]:
        self._files.begin_load()
        policy = self._adjust(load(self._path, serving=True, read=self._files.read))
        # OpenSSL reads these from the disk itself, so what is there now is what comes into force.
        authorities = (each.ca_file for each in policy.upstreams.values() if each.ca_file)
        for path in (*(policy.tls or ()), *authorities):
            self._files.take_afresh([path])
            self._files.read(path)
        return policy, read_certificate(*policy.tls) if policy.tls else None

    def _install(self, in_force: InForce, certificate: ssl.SSLContext | None = None) -> None:
        if self.tls and certificate:
            self.tls.in_force = certificate
        self.policy, self.state.in_force = in_force.policy, in_force
        self.state.capacity.set_memory(
            self.policy.memory,
            serves_tls=self.policy.tls is not None,
            dials_tls=any(each.url.startswith("https:") for each in self.policy.upstreams.values()),
        )
        if self.state.follower:
            self.state.follower.use(self.policy, in_force.upstreams)
        if self.state.alerts:
            self.state.alerts.apply(self.policy)
        self._shadowing.attach()
        for warning in in_force.summary.warnings[:20]:
            log.warning("%s: warning: %s", *warning)

    def _look(self) -> None:
        revocable, shadowed = self._revocations.paths.copy(), self._shadowing.files.paths
        self._watch.look({*self._files.paths, *revocable, *shadowed})

    async def _keep_watch(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            async with self._judging_keys:
                await self._revoke(self.state.in_force, self._files.in_force)
            self._news.set()

    async def _revoke(self, in_force: InForce, files: Mapping[Path, Snapshot]) -> None:
        self._look()
        authenticator, facts = in_force.authenticator, (in_force.policy, files, self._watch.sights)
        revoked = {}
        if self._revocations.may_be_due(*facts):
            try:
                revoked = await asyncio.to_thread(self._revocations.find, *facts)
            except Exception:  # The watch must go on, and what was revoked must stay so.
                log.exception("looking for revoked keys failed")
                revoked = self.state.in_force.authenticator.revoked
        if revoked != authenticator.revoked:
            log.info("keys that are revoked on disk, ahead of a reload: %d", len(revoked))
            authenticator.revoked = revoked

    async def _keep_loading(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            if self._is_asked:
                self._is_asked = False
                self._shadowing.is_asked = True
                await self._reload(self._files.paths)
            elif self._files.has_news(self._watch.sights) and await self._take_changes():
                await self._reload([])
            else:
                self._note_unapplied()

    async def _take_changes(self) -> bool:
        changes = await asyncio.to_thread(
            self._files.take_changes, self._watch.sights, self._in_place_too
        )
        self._note_unapplied()
        for path in changes.passed_over:
            log.warning(PASSED_OVER, path, os.getpid())
        return bool(changes.taken)

    def _note_unapplied(self) -> None:
        paths = {*self._files.unapplied(self._watch.sights), *self._shadowing.unapplied}
        self.state.unapplied = [*map(str, sorted(paths))]

    async def _reload(self, afresh: list[Path]) -> None:
        """Build the new policy whole, off the event loop, and only then swap one reference."""
        reload = Reload(datetime.now(UTC), True)
        try:
            with no_collections():
                in_force, certificate = await asyncio.to_thread(self._rebuild, afresh)
            async with self._judging_keys:
                # A file that was written in place is loaded as it was, with its revoked keys.
                files = self._files.loaded()
                await self._revoke(in_force, files)
                self._files.in_force = files
                self._install(in_force, certificate)
        except Exception as error:
            reason = "restart" if isinstance(error, NeedsRestart) else "invalid"
            reload = Reload(reload.time, False, reason, str(error).splitlines()[:100])
            is_ours = not isinstance(error, Failure)
            message = "reload refused, policy %s keeps serving:\n%s"
            log.error(message, self.policy.hash, "\n".join(reload.errors), exc_info=is_ours)
        else:
            log.info("reloaded, policy %s is in force", self.policy.hash)
        self._look()
        self._note_unapplied()
        self.state.last_reload = reload
        self.state.reloads[reload.reason or "ok"] += 1

    def _rebuild(self, afresh: list[Path]) -> tuple[InForce, ssl.SSLContext | None]:
        self._files.take_afresh(afresh)
        old, (new, certificate) = self.policy, self._load()
        fixed = [
            key for key in ("listen", "admin", "store") if getattr(old, key) != getattr(new, key)
        ]
        if fixed := fixed + ["tls"] * (bool(old.tls) != bool(new.tls)):
            raise NeedsRestart(f"{self._path}: a change of {listing(fixed)} needs a restart")
        return InForce(new, self.state, self.state.in_force), certificate
