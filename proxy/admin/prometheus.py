"""The metrics, in Prometheus's text format."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from time import time
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from proxy import __version__
from proxy.admin import budgets
from proxy.admin.metric_names import METRICS, PREFIX
from proxy.errors import Refusal
from proxy.limits.job import Job
from proxy.limits.standings import Standing
from proxy.limits.store import StoreError
from proxy.runtime.memory import heap_in_use
from proxy.runtime.state import State
from proxy.telemetry.metrics import BOUNDS, Histogram

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


async def exposition(state: State) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(state, await _stored(state)))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, state: State, read: list[Metric]) -> None:
        self._state, self._read = state, read

    def collect(self) -> Iterable[Metric]:
        return (*_calls(self._state), *_process(self._state), *_allocations(), *self._read)


def _allocations() -> Iterator[Metric]:
    """Resident memory also counts what is free between these, so only they can show a slow leak."""
    about = "Blocks that Python's objects take."
    yield GaugeMetricFamily("process_allocated_blocks", about, sys.getallocatedblocks())
    if (in_use := heap_in_use()) is not None:
        yield GaugeMetricFamily(
            "process_heap_bytes", "Bytes of the C heap that are in use.", in_use
        )


async def _stored(state: State) -> list[Metric]:
    """While the store is away these are left out, and the other metrics are still served."""
    ledger, jobs = state.limiter.ledger, state.limiter.jobs
    if not (ledger and jobs and ledger.is_up):
        return []
    try:
        found = [_budgets(await budgets.read_shared(state)), *_jobs(await jobs.running())]
    except (Refusal, StoreError):
        return []
    return [family for family in found if family.samples]


def _budgets(standings: list[Standing]) -> Metric:
    left = {(claim.limit.name, claim.team): max(0, claim.left) for claim, _ in standings}
    return _gauge("budget_remaining", left)


def _jobs(running: list[Job]) -> Iterator[Metric]:
    """They are read from the store, so every replica reports the jobs of all."""
    groups: dict[tuple[str | None, str], list[Job]] = defaultdict(list)
    for job in running:
        groups[job.team, job.operation].append(job)

    def gauge(name: str, of: Callable[[list[Job]], float]) -> Metric:
        return _gauge(name, {key: of(jobs) for key, jobs in groups.items()})

    def summed(name: str) -> Callable[[list[Job]], float]:
        return lambda jobs: sum(getattr(job, name) for job in jobs)

    yield gauge("jobs_running", len)
    yield gauge("jobs_pages_done", summed("completed"))
    yield gauge("jobs_pages_found", summed("total"))
    yield gauge("jobs_credits_spent", summed("spent"))
    yield gauge("jobs_credits_reserved", summed("reserved"))
    yield gauge("jobs_oldest_seconds", lambda jobs: time() - jobs[0].opened_at)


def _calls(state: State) -> Iterator[Metric]:
    metrics = state.audit.metrics
    calls, refusals, cache = Counter[Any](), Counter[Any](), Counter[Any]()
    for (route, tool, team, status, code, rule, cached), count in metrics.calls.items():
        calls[route, tool, team, status] += count
        if code:
            refusals[route, code, rule] += count
        if cached:
            cache[route, cached] += count
    yield _counter("calls_total", calls)
    yield _counter("refusals_total", refusals)
    yield _counter("cache_total", cache)
    yield _counter("empty_results_total", metrics.empty)
    yield _counter("credits_spent_total", metrics.spent)
    yield _counter("credits_saved_total", metrics.saved)
    yield _counter("shadow_total", state.shadow.tally.totals)
    if metrics.ended:
        yield _counter("jobs_ended_total", metrics.ended)
    yield _histogram("own_seconds", metrics.own_time)
    yield _histogram("upstream_seconds", metrics.upstream_time)


def _process(state: State) -> Iterator[Metric]:
    in_force, ledger, last = state.in_force, state.limiter.ledger, state.last_reload
    health = in_force.upstreams.health()
    reloads = {result: state.reloads[result] for result in ("ok", "invalid", "restart")}
    yield _gauge("upstream_up", health)
    yield _counter("reloads_total", reloads)
    yield _gauge("unapplied_files", {(): len(state.unapplied)})
    yield _gauge("last_reload_ok", {(): not last or last.ok})
    yield _gauge("policy_info", {(in_force.policy.hash, __version__): 1})
    yield _counter("audit_lost_total", {(): state.audit.output.lost})
    yield _gauge("calls_in_flight", {(): state.capacity.calls})
    yield _gauge("cache_bytes", {(): state.cache.size})
    if state.courier:
        yield _gauge("alerts_waiting", {(): state.courier.owed})
    if ledger:
        yield _gauge("store_up", {(): ledger.is_up})


def _counter(name: str, values: Mapping[Any, float]) -> Metric:
    labels, about = METRICS[name]
    return _filled(CounterMetricFamily(PREFIX + name, about, labels=labels.split()), values)


def _gauge(name: str, values: Mapping[Any, float]) -> Metric:
    labels, about = METRICS[name]
    return _filled(GaugeMetricFamily(PREFIX + name, about, labels=labels.split()), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Mapping[Any, float]) -> Metric:
    for key, value in values.items():
        labels = key if isinstance(key, tuple) else (key,)
        family.add_metric([str(label or "") for label in labels], value)
    return family


def _histogram(name: str, histogram: Histogram) -> Metric:
    bounds = (floatToGoString(bound / 1e6) for bound in BOUNDS)  # type: ignore[no-untyped-call]
    buckets = list(zip(bounds, histogram.counts, strict=True))
    _, about = METRICS[name]
    return HistogramMetricFamily(PREFIX + name, about, buckets, histogram.total / 1e6)
