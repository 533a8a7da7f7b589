"""What the process no longer needs is freed at once, and goes back to the system."""

import gc
from pathlib import Path

import pytest

from proxy.limits.limiter import Limiter
from proxy.policy.load import load
from proxy.runtime.state import InForce, State
from proxy.telemetry.audit import Audit
from proxy.telemetry.output import Output
from proxy.wire.capacity import Capacity

PRESETS = sorted((Path(__file__).parents[2] / "policies").glob("*.yaml"))


@pytest.mark.parametrize("path", PRESETS, ids=lambda path: path.stem)
def test_a_replaced_policy_is_freed_without_a_collection(path):
    """The collector may not run for hours, and never frees what start-up has frozen."""
    state = State(Audit(output := Output(2), None), Limiter(None), Capacity(8, 8), None, None)
    InForce(load(path), state, None)  # The first makes what all policies share.
    gc.collect()
    InForce(load(path), state, None)
    assert gc.collect() == 0
    output.close()
