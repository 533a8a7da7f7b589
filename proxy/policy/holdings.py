"""Which API keys a file holds, however much else is wrong with it.

Revocation depends on this, and a mistake elsewhere in the file must neither delay it nor revoke
other keys. So keys are gathered from any depth, which tolerates a wrong indent or a misspelt
parent.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from proxy.credentials import digest_of, secret_text
from proxy.policy.source import scalars
from proxy.policy.source.context import Context
from proxy.policy.source.document import Map, Node, Scalar, Seq, is_null


@dataclass
class Holdings:
    """Each key and each secret file comes with the moment at which it expires."""

    digests: list[tuple[bytes, float]] = field(default_factory=list)
    secret_files: list[tuple[Path, float]] = field(default_factory=list)
    keys_files: list[Path] = field(default_factory=list)
    entries: dict[str, "Holdings"] = field(default_factory=dict)  # of a policy's `auth`, by name


def in_policy(content: bytes, policy: Path) -> Holdings | None:
    """None if the file does not say: it is not YAML, or is no policy at all."""
    context = Context(policy, False, lambda path, most=0: content)
    root = context.parse(policy)
    if not isinstance(root, Map) or not root:
        return None
    entries = root.pop("auth") if isinstance(root.get("auth"), Map) else None
    # A key under `x-` counts only where an alias brings it in.
    found = _gather([node for key, node in root.items() if not key.startswith("x-")], context)
    if isinstance(entries, Map):
        found.entries = {str(name): _gather([node], context) for name, node in entries.items()}
    return found


def in_keys_file(content: bytes, policy: Path) -> Holdings | None:
    context = Context(policy, False, lambda path, most=0: content)
    root = context.parse(policy)
    return None if root is None else _gather([root], context)


def in_secret_file(content: bytes, policy: Path) -> Holdings:
    return Holdings([(digest_of(secret_text(content)), math.inf)])


def _gather(nodes: list[Node], context: Context) -> Holdings:
    found = Holdings()
    for node in _mappings(nodes):
        expires = math.inf
        if isinstance(moment := node.get("expires"), Scalar):
            with suppress(ValueError):
                expires = scalars.moment(moment.strip())
        if isinstance(name := node.get("keys_file"), Scalar) and name.isprintable():
            found.keys_files.append(context.path(str(name)))
        digests = node.get("sha256")
        for digest in digests if isinstance(digests, Seq) else [digests]:
            with suppress(ValueError):
                if isinstance(digest, Scalar):
                    found.digests.append((scalars.digest(digest.strip()), expires))
        if (secret := node.get("secret")) is None or is_null(secret):
            continue
        if isinstance(secret, Map) and "file" in secret:
            if isinstance(name := secret["file"], Scalar) and name.isprintable():
                found.secret_files.append((context.path(str(name)), expires))
            continue
        with suppress(ValueError):
            found.digests.append((digest_of(context.resolve(secret) or ""), expires))
    return found


def _mappings(nodes: list[Node]) -> Iterator[Map]:
    seen: set[int] = set()  # An anchor is walked once, however often it is used.
    while nodes:
        node = nodes.pop()
        if not isinstance(node, Scalar) and id(node) not in seen:
            seen.add(id(node))
            nodes += node.values() if isinstance(node, Map) else node
            if isinstance(node, Map):
                yield node
