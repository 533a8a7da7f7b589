"""What a deployed proxy holds while no call is in flight. Whatever has leaked shows then.

Resident memory cannot show a slow leak. It also counts the gaps between Python's small objects,
which come to tens of MiB after a flood and vary from one rest to the next. So it only has a cap,
and what is really allocated must stay where it was at the first rest.
"""

import asyncio
from time import monotonic
from typing import NamedTuple

from proxy.runtime.memory import TRIM_EVERY
from tests.soak.trial import MIB
from tests.support.operating import Metrics

MAX_RESIDENT = 240  # MiB
MAX_HEAP_GROWTH = 3  # MiB
# Python's lists of free objects count as allocated. A full collection empties them, which takes
# away 8,000 blocks or more, and may come just before the first rest.
MAX_NEW_BLOCKS = 15_000
# Two bounded records are still filling up in a run of minutes. They are the console's hour of
# history and the users' verified tokens, and take about 70 blocks a second.
NEW_BLOCKS_A_SECOND = 75
NEW_DESCRIPTORS = 3  # the shadow's file and its block list, and the bystander's connection


class Reading(NamedTuple):
    time: float
    resident: float  # MiB
    heap: float  # MiB
    blocks: int


class Rests:
    def __init__(self, trial, store, users):
        self._trial, self._store = trial, store
        self._largest_pool = users + 4  # The ledger, jobs and alerts have their own calls.
        self._at_start = self._descriptors()[0]
        self._readings, self._counts = [], []

    async def take(self):
        trial = self._trial
        await trial.eventually("descriptors come back", self._descriptors, self._are_back)
        self._counts.append(self._descriptors()[0].total())
        await asyncio.sleep(TRIM_EVERY)
        await trial.eventually(
            "memory is given back", trial.proxy.memory, lambda now: now <= MAX_RESIDENT
        )
        if not self._readings:
            self._read()  # The first reading fills caches of its own.
        self._readings.append(self._read())
        trial.expect(self._is_flat(), "memory is flat", self._readings)

    def report(self):
        note, readings = self._trial.note, self._readings
        note(f"at rest, MiB resident: {[round(each.resident) for each in readings]}")
        note(f"at rest, MiB of heap in use: {[round(each.heap, 1) for each in readings]}")
        note(f"at rest, blocks allocated: {[each.blocks for each in readings]}")
        note(
            f"descriptors outside pools: {self._at_start.total()} at the start, then {self._counts}"
        )
        if len(readings) < 2:
            note("one rest cannot tell whether memory is flat")

    def _descriptors(self):
        """Those outside the pools of live connections to Redis, and the sizes of the pools."""
        found = self._trial.proxy.open_files()
        return found, [found.pop(port, 0) for port in self._store.ports]

    def _are_back(self, descriptors):
        others, pools = descriptors
        most = self._at_start.total() + NEW_DESCRIPTORS
        return others.total() <= most and max(pools) <= self._largest_pool

    def _read(self):
        proxy = self._trial.proxy
        metrics = Metrics(proxy, headers={"Connection": "close"})
        heap, blocks = metrics("process_heap_bytes"), metrics("process_allocated_blocks")
        return Reading(monotonic(), proxy.memory(), heap / MIB, int(blocks))

    def _is_flat(self):
        first, now = self._readings[0], self._readings[-1]
        allowed = MAX_NEW_BLOCKS + NEW_BLOCKS_A_SECOND * (now.time - first.time)
        return now.heap - first.heap <= MAX_HEAP_GROWTH and now.blocks - first.blocks <= allowed
