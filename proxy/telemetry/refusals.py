"""Recent refusals, with repeats grouped, so that one noisy caller hides nobody else."""

from collections import OrderedDict, deque
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from proxy.telemetry.entry import Entry

K = TypeVar("K")
V = TypeVar("V")

CALLERS = 250  # for each auth entry, so that keyless callers cannot push out those with keys
GROUPS = 8  # for each caller
IDS = 10  # for each group


class RefusalGroup(Struct):
    """One caller's refusals at one endpoint by one rule, with the details of the latest."""

    caller: str | None
    team: str | None
    route: str | None
    tool: str | None
    status: int
    code: str | None
    rule: str | None
    first: datetime
    time: datetime
    request_ids: deque[str]  # the latest first
    error: str = ""
    user: str | None = None
    count: int = 0


class Refusals:
    def __init__(self) -> None:
        self._by_auth: dict[str, OrderedDict[str, OrderedDict[object, RefusalGroup]]] = {}

    def add(self, entry: Entry) -> None:
        route = entry.route or entry.endpoint
        caller = entry.caller or ""
        cause = entry.team, route, entry.tool, entry.status, entry.code, entry.rule
        callers = self._by_auth.setdefault(caller.partition("/")[0], OrderedDict())
        groups = _latest(callers, caller, OrderedDict, CALLERS)
        group = _latest(
            groups,
            cause,
            lambda: RefusalGroup(
                entry.caller, *cause, entry.moment, entry.moment, deque(maxlen=IDS)
            ),
            GROUPS,
        )
        group.time, group.error, group.count = entry.moment, entry.error or "", group.count + 1
        group.user = entry.user
        group.request_ids.appendleft(entry.request_id)

    def groups(self) -> list[RefusalGroup]:
        """The latest first."""
        of_callers = (groups for each in self._by_auth.values() for groups in each.values())
        found = (group for groups in of_callers for group in groups.values())
        return sorted(found, key=lambda group: group.time, reverse=True)


def _latest(table: OrderedDict[K, V], key: K, make: Callable[[], V], most: int) -> V:
    """The key's value, made if need be and marked as most recent. The oldest goes past `most`."""
    if key in table:
        table.move_to_end(key)
    else:
        table[key] = make()
        if len(table) > most:
            table.popitem(last=False)
    return table[key]
