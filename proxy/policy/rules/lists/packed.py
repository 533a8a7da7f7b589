"""Millions of domains, held in about the space of their text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import final

from proxy.domains import LONGEST_HOST, host_of, is_covered

_BUCKET = 128  # characters, on average
_REMEMBERED = 20_000


@final
class _Names:
    """A hash table whose buckets are strings, with a line break on each side of a name.

    A `set` takes five times the memory. It also holds the interpreter lock while it grows, is
    scanned for cycles or is freed, which at this size would stall every call.
    """

    __slots__ = ("_buckets", "count")

    def __init__(self, characters: int) -> None:
        self._buckets = ["\n"] * (characters // _BUCKET + 1)
        self.count = 0

    def update(self, names: Iterable[str]) -> None:
        buckets, size, added = self._buckets, len(self._buckets), 0
        for name in names:
            at = hash(name) % size
            if f"\n{name}\n" not in (bucket := buckets[at]):
                buckets[at] = f"{bucket}{name}\n"
                added += 1
        self.count += added

    def __contains__(self, name: object) -> bool:
        return f"\n{name}\n" in self._buckets[hash(name) % len(self._buckets)]

    def __iter__(self) -> Iterator[str]:
        for bucket in self._buckets:
            yield from bucket.split()


@final
class _Subdomains:
    """An index of names by each of their parent domains, except the top-level one."""

    __slots__ = ("_buckets", "_size")

    def __init__(self, characters: int) -> None:
        # One domain may have most of the names under it, so a bucket must be cheap to add to.
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._size = characters // _BUCKET + 1

    def update(self, names: Iterable[str]) -> None:
        for name in names:
            parent = name
            while "." in (parent := parent.partition(".")[2]):
                self._buckets[hash(parent) % self._size].extend(f"{name}\n".encode())

    def under(self, domain: str) -> Iterator[str]:
        bucket = self._buckets.get(hash(domain) % self._size, b"")
        ending, end = f".{domain}\n".encode(), 0
        while (at := bucket.find(ending, end)) >= 0:
            end = at + len(ending)
            yield bucket[bucket.rfind(b"\n", 0, at) + 1 : end - 1].decode()


@final
class PackedDomains:
    """It answers as `Domains` does, and is filled once, before any question is put."""

    __slots__ = (
        "__weakref__",
        "_clear_hosts",
        "_clear_tails",
        "_names",
        "_parents",
        "_subdomains",
        "_top_levels",
    )

    def __init__(self, characters: int, is_allow_list: bool) -> None:
        """`characters` is about the length of all the names together."""
        self._subdomains = _Subdomains(characters) if is_allow_list else None
        self._names = _Names(characters)
        self._parents = _Names(characters // 2)  # the tails that have a listed subdomain
        self._top_levels: set[str] = set()
        self._clear_tails: set[str] = set()  # the tails lately found to have nothing listed
        self._clear_hosts: set[str] = set()  # the same for hosts, under a tail such as co.uk

    def update(self, names: list[str]) -> None:
        self._names.update(names)
        if self._subdomains is not None:
            self._subdomains.update(names)
        self._top_levels.update(name for name in names if "." not in name)
        splits = (name.rsplit(".", 2) for name in names)
        self._parents.update({f"{each[1]}.{each[2]}" for each in splits if len(each) == 3})

    def __len__(self) -> int:
        return self._names.count

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def covers(self, host: str) -> bool:
        return is_covered(host, self._names)

    def under(self, domain: str) -> Iterator[str]:
        """Its members below a domain that has a dot. Only an allow list is asked for these."""
        assert self._subdomains is not None
        return self._subdomains.under(domain)

    def find(self, urls: list[str], tails: list[str]) -> list[int]:
        """The positions of the URLs that it covers. Sites repeat, so most need no look-up."""
        found = []
        for position, tail in enumerate(tails):
            if tail not in self._clear_tails and self._covers(host_of(urls[position]), tail):
                found.append(position)
        return found

    def _covers(self, host: str, tail: str) -> bool:
        if host in self._clear_hosts:
            return False
        if len(self._clear_tails) + len(self._clear_hosts) > _REMEMBERED:
            self._clear_tails.clear()
            self._clear_hosts.clear()
        if tail in self._names or tail.partition(".")[2] in self._top_levels:
            return True
        if tail not in self._parents:
            self._clear_tails.add(tail)
        elif self.covers(host):
            return True
        elif len(host) <= LONGEST_HOST:
            self._clear_hosts.add(host)
        return False
