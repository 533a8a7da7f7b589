"""How much this process takes on before it refuses."""

import resource
from dataclasses import dataclass

MAX_CALLS = 10_000
MAX_BUFFERED = 256 << 20
SPARE_DESCRIPTORS = 64  # for the admin listener, the store, issuers and files


@dataclass(slots=True)
class Capacity:
    max_connections: int
    max_calls: int
    calls: int = 0
    buffered: int = 0  # bytes of large messages, in both directions


def measure() -> Capacity:
    """Take the descriptors that we may have. A call needs two: the caller's and the upstream's."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * MAX_CALLS
    limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    connections = max(8, (limit - SPARE_DESCRIPTORS) // 2)
    # Fewer calls than connections, so that a probe or a refusal always finds room.
    return Capacity(connections, min(MAX_CALLS, connections * 7 // 8))
