"""Whether an upstream is worth trying."""

import logging
from time import monotonic
from typing import Final, final

from proxy.gateway.setbacks import Setback

log = logging.getLogger(__name__)

FAILURES_TO_SKIP: Final = 5
SKIP_TIME: Final = 10.0
PROBE_TIME: Final = 1.0  # in place of SKIP_TIME, for calls that have no other upstream


@final
class Health:
    __slots__ = ("_billed", "_name", "_suspects", "_tried_at", "denials", "failures")

    def __init__(self, name: str) -> None:
        self.failures = 0  # in a row
        self.denials = 0  # of our key or account, since it last served a call with that key
        self._billed = 0  # how many of the failures were charged to their callers
        self._suspects: dict[str, int] = {}  # failures that each caller's sites may have caused
        self._name = name
        self._tried_at = 0.0

    @property
    def is_up(self) -> bool:
        return self.failures < FAILURES_TO_SKIP

    def is_up_for(self, caller: str) -> bool:
        """Failures that another caller's sites may have caused count once for that caller.

        So one agent that loops on a bad site cannot have the upstream skipped for everybody.
        """
        repeats = sum(count - 1 for other, count in self._suspects.items() if other != caller)
        return self.failures - repeats < FAILURES_TO_SKIP

    @property
    def is_serving(self) -> bool:
        """The health that operators see. Denials count only here, as they are quick and free."""
        return self.is_up and self.denials < FAILURES_TO_SKIP

    @property
    def wastes_credits(self) -> bool:
        """Whether its failures would empty every budget, if calls went on being sent."""
        return self._billed >= FAILURES_TO_SKIP

    def take_probe(self, *, is_only_hope: bool) -> bool:
        """Now and then, one call may try an upstream that is down. Returns whether this one may."""
        if monotonic() < self._tried_at + (PROBE_TIME if is_only_hope else SKIP_TIME):
            return False
        self._tried_at = monotonic()
        return True

    def note_success(self, *, is_own_key: bool) -> None:
        self._recover()
        if not is_own_key:
            self.denials = 0

    def note(self, setback: Setback) -> None:
        if setback.is_denial:
            self.denials += 1
            if self.denials == FAILURES_TO_SKIP:
                advice = "check its api_key, and the account's credits"
                log.warning("upstream %s keeps answering 401 or 402; %s", self._name, advice)
        if setback.is_answered:
            self._recover()
        elif not setback.is_upstreams_fault:
            self._tried_at = 0.0  # this attempt showed nothing, so the next one may probe
        else:
            self.failures += 1
            self._billed += setback.bill != "nothing"
            self._tried_at = monotonic()
            suspect, suspects = setback.suspect, self._suspects
            if suspect is not None and (suspect in suspects or len(suspects) < FAILURES_TO_SKIP):
                suspects[suspect] = suspects.get(suspect, 0) + 1
            if self.failures == FAILURES_TO_SKIP:
                cause = setback.refusal.message.removeprefix("The upstream ")
                log.warning("upstream %s keeps failing: it %s", self._name, cause)

    def _recover(self) -> None:
        self.failures = self._billed = 0
        self._suspects.clear()
