"""The interface of a store. One batch is one transaction, or one round trip."""

from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple, Protocol, final

import msgspec
from msgspec import Struct, field

from proxy.errors import Failure
from proxy.limits.claim import Claim, CounterId
from proxy.limits.job import Job
from proxy.policy.limits import Limit

# Seconds after which a silent replica counts as dead: for its calls, and for its jobs.
CALL_LEASE = 5.0
JOB_LEASE = 2.0

OWED_FOR = 30 * 86400.0  # seconds for which an alert is kept while it cannot be delivered
LONGEST_HOLD = 60.0  # seconds for which one replica may keep the others from the outbox


class StoreError(Failure):
    """The store cannot be used now."""


class BadStore(StoreError):
    """The store is damaged, or of a newer format. It is left as it is."""


@final
class Ticket:
    """What one attempt asks of the store, and then holds there."""

    __slots__ = (
        "at",
        "caller",
        "claims",
        "credits",
        "day",
        "in_flight",
        "is_reading",
        "job",
        "lease",
        "team",
    )

    def __init__(self, claims: list[Claim], credits: int, caller: str, team: str | None) -> None:
        self.claims = claims  # on the counters that the store keeps
        self.credits = credits  # reserved in each of them that is a budget
        self.caller = caller
        self.team = team
        self.job: Job | None = None  # the job that it opens, which then holds the credits
        self.in_flight: tuple[CounterId, ...] = ()  # the budgets where its credits are in flight
        self.is_reading = False  # it only has its claims filled in, and is never admitted
        self.lease = ""  # names its slots in Redis
        self.day: int | None = None  # of its reservation, once the store has admitted it
        self.at = 0  # when Redis admitted it, in milliseconds


@final
class JobWrite:
    """A running job's new record and reservation. Applying it twice is the same as once.

    The reservation becomes `wanted` if its budgets have room, and at least `spent` even if not.
    More credits are taken on the store's today. Credits are given back to the latest days first.
    """

    def __init__(
        self,
        job: Job,
        wanted: int,
        keep: float | None,
        takes_over: bool,
        limits: Mapping[str, Limit],
    ) -> None:
        # The job's changing fields are copied, since SQLite reads them from another thread.
        self.job = job
        self.record = job.record()
        self.upstream_id = job.upstream_id
        self.lease = job.lease
        self.spent = job.spent
        self.wanted = max(wanted, job.spent)
        self.keep = keep  # if given, the job is retired, and its record stays for this many seconds
        self.frees_slots = keep is not None or job.settled_at is not None
        # If true, it applies whoever has the lease, unless the job is settled or its id is taken.
        self.takes_over = takes_over
        self.claims = [budget.claim(limits) for budget in job.budgets]
        self.held: dict[int, int] | None = None  # the store sets it, unless it refuses the write


class Settlements(Struct):
    """Corrections in credits, by day. A day of None is the store's today."""

    budgets: dict[tuple[str, str, int | None], int] = {}  # limit, holder, day
    usage: dict[tuple[str, str, int | None], int] = {}  # team, caller, day
    released: list[Ticket] = []  # give their slots back
    withdrawn: list[Ticket] = []  # give their rates back, since their calls were refused

    def __bool__(self) -> bool:
        return bool(self.budgets or self.usage or self.released or self.withdrawn)


class Batch(Struct):
    """Its parts are applied in this order, and once, however often its number is sent."""

    number: int = 0
    settlements: Settlements = field(default_factory=Settlements)
    writes: list[JobWrite] = []
    renewed: list[Ticket] = []
    tickets: list[Ticket] = []
    # This replica's reservations in flight, before these tickets. A missing counter has none.
    in_flight: dict[CounterId, int] = {}
    # The store records that figure for these counters, and for those where it admits a ticket.
    republished: set[CounterId] = set()
    # The batch failed before, so its calls are refused. The store admits none of them now, but
    # reports those that it did admit then. It also proves that it can be written to.
    is_abandoned: bool = False


class Spend(NamedTuple):
    day: str
    team: str
    caller: str
    credits: int


class Followed(NamedTuple):
    id: str
    lease: str
    cancel_request: str | None


class Alert(NamedTuple):
    id: str
    message: str  # the JSON to send
    keep: float  # seconds for which its id is remembered


class Owed(NamedTuple):
    waiting: int  # the alerts in the outbox
    message: str | None  # the oldest, unless the outbox is held


class Store(Protocol):
    kinds: frozenset[type[Limit]]  # the limits that it counts; `Memory` counts the others
    patience: float  # how long a call waits for it
    usage_days: int | None  # how long it keeps usage, if not for ever
    replica: str  # names this process in the store

    async def apply(self, batch: Batch) -> None:
        """Decide each ticket whole: fill in its claims, and set `day` on one that is admitted."""

    def usage(self, days: range) -> AsyncIterator[list[Spend]]:
        """One sorted list for each of these days that has any spend, the earliest first."""

    async def spent(self, limit: str, days: range) -> dict[str, int]:
        """The credits of these days in a budget, for each holder that has any."""

    async def follow(self, lease: str) -> list[Followed]:
        """Mark this replica alive, give `lease` to the jobs of dead ones, and list its jobs."""

    async def read_jobs(self, ids: list[str]) -> list[Job]:
        """Those of the jobs that are running, or whose record is still kept."""

    async def running_ids(self, caller: str | None) -> list[str]: ...

    async def id_of(self, upstream_id: str) -> str | None: ...

    async def ask_to_cancel(self, id: str, reason: str) -> bool: ...

    async def add_alerts(self, alerts: list[Alert]) -> None:
        """Put those whose id is new at the end of the outbox."""

    async def take_alert(self, hold: float) -> Owed:
        """If this gives a message, nobody is given one for the next `hold` seconds."""

    async def release_alerts(self, sent: str | None, hold: float) -> None:
        """Remove the message that was sent, if any was, and replace the hold."""

    async def warnings(self) -> list[str]:
        """Warnings about the server's settings that can lose spend, if it shows them."""

    async def close(self) -> None: ...


def stored_job(id: str, record: str, held: str, lease: str | None, cancel: str | None) -> Job:
    try:
        job = msgspec.json.decode(record, type=Job)
        job.held = msgspec.json.decode(held, type=dict[int, int])
    except msgspec.DecodeError as error:
        raise BadStore(f"the store's record of job {id} is damaged: {error}") from None
    job.lease, job.cancel_request = lease, cancel
    return job
