"""What one list file holds. It is parsed and held once, however many rules and policies name it."""

from dataclasses import dataclass
from hashlib import sha256
from weakref import WeakValueDictionary

from proxy.policy.rules.lists.formats import Lines
from proxy.policy.rules.lists.packed import PackedDomains

MAX_DOMAINS = 2_000_000
MAX_BYTES = 128 << 20


@dataclass(frozen=True, eq=False)
class Listed:
    digest: bytes
    domains: PackedDomains
    unread: int  # lines that name no whole domain
    first_unread: list[int]


# An entry lasts as long as a policy holds it, so a reload finds what the policy in force parsed.
_known: WeakValueDictionary[tuple[bytes, bool], Listed] = WeakValueDictionary()


def listed_in(content: bytes, is_published: bool) -> Listed:
    """Raises ValueError, with words that follow the file's name, for one that is past a limit."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"is too large; the limit is {MAX_BYTES >> 20} MiB")
    digest = sha256(content).digest()
    if (listed := _known.get((digest, is_published))) is None:
        lines = Lines(content, is_published)
        domains = PackedDomains(len(content), is_allow_list=not is_published)
        for names in lines.domains():
            domains.update(names)
            if len(domains) > MAX_DOMAINS:
                raise ValueError(f"has too many domains; the limit is {MAX_DOMAINS:,}")
        listed = Listed(digest, domains, lines.unread, lines.first_unread)
        # A shadow's thread may have parsed the same file meanwhile, and one copy is enough.
        listed = _known.setdefault((digest, is_published), listed)
    return listed
