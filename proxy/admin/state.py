"""What the admin listener may see of the running process."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import Struct

from proxy.gateway.cache import Cache
from proxy.limits.limiter import Limiter
from proxy.policy.summary import Summary
from proxy.surfaces.front import Front
from proxy.telemetry.audit import Audit
from proxy.wire.capacity import Capacity


class Reload(Struct):
    time: datetime
    ok: bool
    reason: str | None = None  # invalid, or restart
    errors: list[str] = []


@dataclass(frozen=True)
class InForce:
    """One policy at work. A reload swaps the whole of it."""

    front: Front
    summary: Summary
    since: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass
class State:
    """All but `in_force` outlives a reload."""

    in_force: InForce = field(init=False)
    audit: Audit
    limiter: Limiter
    capacity: Capacity
    cache: Cache = field(default_factory=Cache)
    is_ready: bool = True
    last_reload: Reload | None = None
    reloads: Counter[str] = field(default_factory=Counter)  # by ok, invalid or restart
