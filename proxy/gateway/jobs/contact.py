"""Asking an upstream about a job that it runs."""

import math
from time import monotonic

from proxy.errors import Refusal
from proxy.firecrawl.catalogue import OPERATIONS
from proxy.firecrawl.operation import JobKind
from proxy.gateway import setbacks
from proxy.gateway.client import Client
from proxy.gateway.jobs.pace import Pace
from proxy.gateway.upstreams import Upstreams
from proxy.limits.job import Job
from proxy.wire.link import Answer, Holder
from proxy.wire.link_errors import LinkError, Stale

TIMEOUT = 30.0
MAX_OPEN = 300  # Each request takes a connection, so looks wait while this many are open.

KINDS: dict[str, JobKind] = {each.name: each.job for each in OPERATIONS if each.job}
_PATHS = {each.name: each.apis["v2"].path for each in OPERATIONS if each.job}


class Contact:
    """One upstream, and the pace at which it takes status calls."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.pace = Pace(client.name)
        self._open = 0

    def takes_look(self, *, is_urgent: bool) -> bool:
        """Whether a look may begin now. An urgent one needs no turn."""
        pace = self.pace
        if is_urgent:
            return monotonic() >= pace.resumes_at
        return self._open < MAX_OPEN and pace.following.take(0, pace.resumes_at) is not None

    async def ask(
        self,
        method: str,
        job: Job,
        rest: str = "",
        holder: Holder | None = None,
        until: float = math.inf,
    ) -> Answer:
        """Raises `LinkError`, or a `Refusal` if there is no key. Await it from an eager coroutine.

        None of this counts towards the upstream's health, which is about the calls that cost.
        """
        client, target = self.client, f"{_PATHS[job.operation]}/{job.upstream_id}{rest}"
        message = client.message(method, target, b"", client.key(), None)
        deadline = min(until, monotonic() + TIMEOUT)
        self._open += 1
        try:
            answer = await client.pool.send(message, deadline, False, _is_wanted, holder)
        except Stale:
            answer = await client.pool.send(message, deadline, True, _is_wanted, holder)
        finally:
            self._open -= 1
        if answer.status == 429:
            self.pace.note_throttled(setbacks.retry_after(answer))
        else:
            self.pace.note_answer()
        return answer

    def refusal(self, outcome: Answer | LinkError) -> Refusal:
        return setbacks.refusal_for(outcome, self.client.name, self.client.key())


class Contacts:
    """Upstreams that a reload removes are kept here, since their jobs must still be followed."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Contact] = {}

    def update(self, upstreams: Upstreams) -> None:
        for client in upstreams.clients.values():
            self._known.setdefault((client.name, client.url), Contact(client)).client = client

    def of(self, job: Job) -> Contact | None:
        """The job's upstream. Since a restart it may have a new name or a new address."""
        if found := self._known.get((job.upstream, job.upstream_url)):
            return found
        known = [*reversed(self._known.items())]
        renamed = (each for (_, url), each in known if url == job.upstream_url)
        moved = (each for (name, _), each in known if name == job.upstream)
        return next(renamed, None) or next(moved, None)


def _is_wanted() -> bool:
    """A question about a job is sent even if its caller has left, since others may share it."""
    return True
