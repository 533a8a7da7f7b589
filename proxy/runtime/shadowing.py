"""Keeping the shadow policy loaded. It has its own task and files, so it holds up no reload."""

import asyncio
import logging
import os
from pathlib import Path
from typing import NamedTuple

from proxy.auth.authenticator import Authenticator
from proxy.errors import Failure
from proxy.policy.load import load_shadow
from proxy.policy.model import Policy
from proxy.runtime.files import PASSED_OVER, Files
from proxy.runtime.memory import no_collections
from proxy.runtime.state import State
from proxy.runtime.watch import POLL, Watch
from proxy.surfaces.shadow.shadow import Shadow
from proxy.surfaces.shadow.trial import Judge

log = logging.getLogger(__name__)


class Candidate(NamedTuple):
    policy: Policy
    authenticator: Authenticator


class Shadowing:
    def __init__(self, state: State, watch: Watch, in_place_too: bool) -> None:
        self.files = Files()
        self.unapplied: list[Path] = []
        self.is_asked = False  # to read every file afresh
        self._state, self._watch, self._in_place_too = state, watch, in_place_too
        self._path: Path | None = None  # that `files` and `_candidate` belong to
        self._candidate: Candidate | None = None
        self._compared: tuple[str, str | None] | None = None

    def attach(self) -> None:
        """Set the shadow beside the policy in force. Call it whenever either one changes."""
        in_force, status = self._state.in_force, self._state.shadow
        live = in_force.policy
        candidate = self._candidate if live.shadow == self._path else None
        status.file = str(live.shadow) if live.shadow else None
        status.policy = candidate.policy.hash if candidate else None
        if self._compared != (compared := (live.hash, status.policy)):
            self._compared = compared
            status.tally.begin()
        in_force.front.shadow = None
        if candidate is not None:
            judges = Judge(live, in_force.authenticator, live), Judge(*candidate, live)
            in_force.front.shadow = Shadow(*judges, status.tally)

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            await self.catch_up()

    async def catch_up(self) -> None:
        path, is_asked, self.is_asked = self._state.in_force.policy.shadow, self.is_asked, False
        if path != self._path:
            self.files.begin_load()
            self.files.in_force = self.files.loaded()  # which lets go of every file
            self._path, self._candidate, self._state.shadow.errors = path, None, []
            if path is not None:
                await self._load(path, [])
        elif path is not None and is_asked:
            await self._load(path, self.files.paths)
        elif path is not None and await self._take_changes():
            await self._load(path, [])
        self.unapplied = self.files.unapplied(self._watch.sights)
        if path is not None and self._state.shadow.errors and not self.unapplied:
            self.unapplied = [path]

    async def _take_changes(self) -> bool:
        sights = self._watch.sights
        if not self.files.has_news(sights):
            return False
        changes = await asyncio.to_thread(self.files.take_changes, sights, self._in_place_too)
        for path in changes.passed_over:
            log.warning(PASSED_OVER, path, os.getpid())
        return bool(changes.taken)

    async def _load(self, path: Path, afresh: list[Path]) -> None:
        try:
            with no_collections():
                self._candidate = await asyncio.to_thread(self._build, path, afresh)
        except Exception as error:
            errors = self._state.shadow.errors = str(error).splitlines()[:100]
            kept = self._candidate
            outcome = f"shadow {kept.policy.hash} keeps judging" if kept else "there is none"
            is_ours = not isinstance(error, Failure)
            log.error("shadow refused, %s:\n%s", outcome, "\n".join(errors), exc_info=is_ours)
            return
        self.files.in_force, self._state.shadow.errors = self.files.loaded(), []
        self.attach()
        if self._candidate is None:
            log.info("shadow is off, since %s is missing", path)
        else:
            log.info("shadow %s is judging, from %s", self._candidate.policy.hash, path)

    def _build(self, path: Path, afresh: list[Path]) -> Candidate | None:
        self.files.take_afresh(afresh)
        self.files.begin_load()
        policy = load_shadow(path, serving=True, read=self.files.read)
        if policy is None:
            return None
        # It shares the live policy's verified tokens, wherever their entries are the same.
        return Candidate(policy, Authenticator(policy, self._state.in_force.authenticator))
