"""Which domains of one list another leaves uncovered, for `diff`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse, islice
from typing import NamedTuple

from proxy.domains import Domains
from proxy.errors import listing
from proxy.policy.rules.lists.domain_list import Part
from proxy.policy.rules.lists.packed import PackedDomains

_SHOWN = 8
_COUNTED = 100  # of the names from a file, for each route and team


class Uncovered(NamedTuple):
    first: list[str]
    size: int
    is_exact: bool  # If not, `size` is an upper bound.

    def __str__(self) -> str:
        more = f" and {'' if self.is_exact else 'up to '}{self.size - _SHOWN:,} more"
        return listing(self.first) + more * (self.size > _SHOWN)


def uncovered(parts: Sequence[Part], others: Sequence[Part]) -> Uncovered:
    """Routes share files, and differ in the names beside them. So files are compared only once."""
    written = [each for each in others if isinstance(each, Domains)]
    files = sorted((each for each in others if isinstance(each, PackedDomains)), key=len)
    found, unseen = set[str](), 0
    for part in (part for part in parts if part not in others):
        if isinstance(part, Domains):
            found.update(name for name in part if not any(each.covers(name) for each in others))
            continue
        beyond = _beyond(part, *files)
        left = (name for name in beyond if not any(each.covers(name) for each in written))
        found.update(some := [*islice(left, _COUNTED)])
        unseen += len(beyond) - _COUNTED if len(some) == _COUNTED else 0
    is_exact = not unseen or (not written and len(parts) == 1)
    return Uncovered(sorted(found)[:_SHOWN], len(found) + unseen, is_exact)


@lru_cache(maxsize=64)
def _beyond(file: PackedDomains, *others: PackedDomains) -> list[str]:
    """The file's names that no other covers. Put the longest other last, as that goes first."""
    names = _beyond(file, *others[1:]) if len(others) > 1 else file
    return sorted(filterfalse(others[0].covers, names) if others else names)
