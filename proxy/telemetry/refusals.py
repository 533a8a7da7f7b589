"""Recent refusals, with repeats grouped, so that one noisy caller hides nobody else."""

from collections import OrderedDict, deque
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from proxy.telemetry.entry import Entry

K = TypeVar("K")
V = TypeVar("V")

CALLERS = 250  # for each auth entry, so that a crowd with no credential pushes out no key
GROUPS = 8  # for each caller
IDS = 10  # for each group


class Group(Struct):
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
        self._entries: dict[str, OrderedDict[str, OrderedDict[object, Group]]] = {}

    def add(self, e: Entry) -> None:
        route = e.route or e.endpoint
        caller, cause = e.caller or "", (e.team, route, e.tool, e.status, e.code, e.rule)
        callers = self._entries.setdefault(caller.partition("/")[0], OrderedDict())
        groups = _latest(callers, caller, OrderedDict, CALLERS)
        group = _latest(
            groups,
            cause,
            lambda: Group(e.caller, *cause, e.moment, e.moment, deque(maxlen=IDS)),
            GROUPS,
        )
        group.time, group.error, group.count = e.moment, e.error or "", group.count + 1
        group.user = e.user
        group.request_ids.appendleft(e.request_id)

    def groups(self) -> list[Group]:
        """The latest first."""
        of_callers = (groups for each in self._entries.values() for groups in each.values())
        found = (group for groups in of_callers for group in groups.values())
        return sorted(found, key=lambda group: group.time, reverse=True)


def _latest(table: OrderedDict[K, V], key: K, make: Callable[[], V], most: int) -> V:
    """The key's value, which is now the last to be dropped."""
    if key in table:
        table.move_to_end(key)
    else:
        table[key] = make()
        if len(table) > most:
            table.popitem(last=False)
    return table[key]
