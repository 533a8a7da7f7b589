"""The interface of a store. One batch is one transaction, or one round trip."""

from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from proxy.errors import Failure
from proxy.limits.ticket import Ticket

FORMAT = 1


class StoreError(Failure):
    """The store cannot be used now."""


class BadStore(StoreError):
    """The store is damaged, or of a newer format. It is left as it is."""


class Settlements(Struct):
    """Corrections in credits, by day. A day of None is the store's today."""

    budgets: dict[tuple[str, str, int | None], int] = {}  # limit, holder, day
    usage: dict[tuple[str, str, int | None], int] = {}  # team, caller, day
    released: list[Ticket] = []

    def __bool__(self) -> bool:
        return bool(self.budgets or self.usage or self.released)


class Batch(Struct):
    """Applied in this order. Settlements may come again under one number, and count once."""

    number: int = 0
    settlements: Settlements = field(default_factory=Settlements)
    renewed: list[Ticket] = []
    tickets: list[Ticket] = []


class Spend(NamedTuple):
    day: str
    team: str
    caller: str
    credits: int


class Store(Protocol):
    kinds: frozenset[str]  # of the limits that it counts
    patience: float  # how long a call waits for it

    async def apply(self, batch: Batch) -> None:
        """Decide each ticket whole: fill in its claims, and set `day` on one that is admitted."""

    async def usage(self, since: int) -> list[Spend]: ...

    async def is_durable(self) -> bool:
        """Whether spend outlives a restart of the store, as far as it will say."""

    async def close(self) -> None: ...


def store_at(where: Path | str) -> Store:
    # Imported here, so that a process holds only the client that it uses.
    if isinstance(where, Path):
        from proxy.limits.sqlite import SqliteStore

        return SqliteStore(where)
    from proxy.limits.redis import RedisStore

    return RedisStore(where)
