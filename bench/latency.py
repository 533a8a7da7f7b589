"""The latency that a subject adds at a steady 1,000 calls a second.

One keep-alive connection sends a call every millisecond. A call that is due while the last one is
still out is timed from when it was due, so a stall counts against every call that it delays. Each
round of a subject is paired with a round straight to the upstream; "added" is the median of the
differences between their percentiles.
"""

import gc
import time
from itertools import cycle, islice
from statistics import median, quantiles

from bench.case import Case, Group
from bench.client import connect, exchange
from bench.report import figure, table
from bench.rig import BenchError, Server
from bench.stage import Stage

PER_SECOND = 1000
Percentiles = tuple[float, float]


def _pace(case: Case, port: int, seconds: int) -> Percentiles:
    """p50 and p99 in microseconds."""
    requests = [call.render(port) for call in case.calls()]
    waits = []
    gc.collect()  # Now, rather than in the middle of a call.
    with connect(port) as connection:
        start = time.perf_counter()
        for number, request in enumerate(islice(cycle(requests), seconds * PER_SECOND)):
            due = start + number / PER_SECOND
            if (early := due - time.perf_counter()) > 0:
                time.sleep(early)
                due = time.perf_counter()  # Oversleeping is not the subject's doing.
            reply = exchange(connection, request)
            waits.append((time.perf_counter() - due) * 1e6)
            if reply.status != 200:
                raise BenchError(f"expected status 200, found {reply}")
    cuts = quantiles(waits, n=100)
    return cuts[49], cuts[98]


def _row(name: str, pairs: list[tuple[Percentiles, Percentiles]]) -> dict[str, str]:
    row = {"Case": name}
    for index, cut in enumerate(("p50", "p99")):
        row[f"{cut} µs"] = figure(median(through[index] for through, _ in pairs))
        added = median(through[index] - direct[index] for through, direct in pairs)
        row[f"{cut} added"] = figure(added)
    return row


def measure(stage: Stage, group: Group) -> None:
    def sample(case: Case, server: Server) -> tuple[Percentiles, Percentiles]:
        direct = Case(case.subject, paths=[f"/{case.kind}/v2/search"])
        through = _pace(case, server.port, stage.seconds)
        return through, _pace(direct, stage.upstream.port, stage.seconds)

    rounds = stage.alternate(
        group, lambda case, server: _pace(case, server.port, case.subject.warm_up), sample
    )
    if direct := [(alone, alone) for pairs in rounds.values() for _, alone in pairs]:
        table([_row(name, pairs) for name, pairs in ({"direct": direct} | rounds).items()])
