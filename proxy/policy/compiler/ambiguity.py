"""A credential must go to exactly one of a route's auth entries.

Entries are grouped by what they accept, since comparing each pair would take quadratic time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from proxy.policy.auth import Auth, KeyAuth, OAuth, PassthroughAuth

# For each entry that has a key in common with others: the sets of entries that hold such a key.
KeySharers = Mapping[str, set[frozenset[str]]]


def key_sharers(entries: Iterable[Auth]) -> KeySharers:
    """This is found once for a policy, so that a route's check does not grow with the keys."""
    holders: dict[bytes, list[str]] = defaultdict(list)
    for entry in entries:
        for digest in entry.keys if isinstance(entry, KeyAuth) else ():
            holders[digest].append(entry.name)
    sharers: dict[str, set[frozenset[str]]] = defaultdict(set)
    for names in {frozenset(names) for names in holders.values() if len(names) > 1}:
        for name in names:
            sharers[name].add(names)
    return sharers


def ambiguous_pairs(entries: Sequence[Auth], sharers: KeySharers) -> Iterator[tuple[str, str]]:
    """The names of each two entries that one credential could match, in the order given."""
    accepting: dict[object, list[int]] = defaultdict(list)
    for position, entry in enumerate(entries):
        for credentials in _accepted_by(entry, sharers):
            accepting[credentials].append(position)
    pairs = {pair for positions in accepting.values() for pair in combinations(positions, 2)}
    for position, entry in enumerate(entries):
        if isinstance(entry, PassthroughAuth):
            for length in range(len(entry.prefix)):
                shorter = accepting.get(entry.prefix[:length], ())
                pairs.update((min(position, other), max(position, other)) for other in shorter)
    return ((entries[one].name, entries[other].name) for one, other in pairs)


def _accepted_by(entry: Auth, sharers: KeySharers) -> Iterable[object]:
    """Values that stand for sets of credentials. Entries that have one in common are ambiguous."""
    if isinstance(entry, PassthroughAuth):
        return [entry.prefix]
    if isinstance(entry, OAuth):
        # A JWT names its issuer, but an opaque token could be from any.
        return [(entry.mode, entry.issuer if entry.mode == "jwt" else None)]
    return sharers.get(entry.name, ())
