"""Nothing comes back from a private host. `private_hosts: true` leaves this rule out."""

from proxy.domains import host_of
from proxy.firecrawl.fields import Values
from proxy.policy.rules.results.group import Group
from proxy.urls import is_private


def remove_private(group: Group, asked: Values) -> None:
    """Remove hits on private hosts. It is for operations that take a URL, and so go anywhere."""
    # The last two labels settle it for a name. An address has to be read whole.
    if suspects := {tail for tail in set(group.tails()) if _may_be_private(tail)}:
        for position, tail in enumerate(group.tails()):
            if tail in suspects and is_private(host_of(group.urls[position])):
                group.gone.add(position)
    remove_redirects_to_private(group, asked)


def remove_redirects_to_private(group: Group, asked: Values) -> None:
    """A self-hosted search may find private pages, but no public hit may redirect to one."""
    for position, end in group.redirects.items():
        if is_private(host_of(end)) and not is_private(host_of(group.urls[position])):
            group.gone.add(position)


def _may_be_private(tail: str) -> bool:
    return not tail[-1:].isalpha() or is_private(tail)
