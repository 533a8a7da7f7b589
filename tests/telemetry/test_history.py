from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from proxy.admin import traffic
from proxy.telemetry import history
from proxy.telemetry.entry import Entry
from proxy.telemetry.metrics import Metrics


@given(
    st.lists(st.tuples(st.integers(0, 9000), st.booleans())).map(sorted),
    st.sampled_from([*traffic.STEPS]),
)
def test_each_point_holds_the_calls_that_ended_in_its_step(calls, span):
    now = 0.5
    with patch.multiple(history, time=lambda: now, monotonic=lambda: now):
        metrics = Metrics()
        for second, is_refused in calls:
            now = second + 0.5
            entry = Entry(0.0, "id", "p")
            entry.code = "X" if is_refused else None
            metrics.count([entry])
        found = traffic.history(metrics, span)
    assert found["points"][0]["time"] <= max(0, now - span)
    assert now - found["step"] < found["points"][-1]["time"] <= now
    for point in found["points"]:
        own = [refused for second, refused in calls if 0 <= second - point["time"] < found["step"]]
        assert (point["served"], point["refused"]) == (own.count(False), own.count(True))
        assert (point["own50"] is None) == (not own)
