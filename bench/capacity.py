"""Memory with thousands of calls in flight, and how long the commands take.

For memory, wrk holds thousands of connections against an upstream that takes a second over each
call. The upstream counts the calls that wait at once, which shows that they really were in flight.
Times run from starting the command, on one core, and are medians of the rounds.
"""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import load
from bench.case import Case, Group
from bench.report import figure, table
from bench.rig import SUBJECT_CORE, BenchError, Rig, pinned
from bench.stage import Stage
from bench.subjects import write_policy

IN_FLIGHT = 5000


def measure_memory(stage: Stage, group: Group) -> None:
    rows = []
    for case in group.cases:
        with stage.attempt(case.name), Rig() as rig:
            server = stage.start(rig, case)
            at_rest = server.megabytes("VmRSS")
            result = load.run(case, server, IN_FLIGHT, max(stage.seconds, 6), inspect=True)
            rows.append(
                {
                    "Case": case.name,
                    "Most in flight": f"{stage.upstream.report()['most_waiting']:,}",
                    "Replies": f"{result.replies:,}",
                    "Errors": str(result.broken + result.wrong),
                    "p99 ms": figure(result.p99_ms),
                    "RSS at rest MB": figure(at_rest),
                    "Peak RSS MB": figure(server.megabytes("VmHWM")),
                }
            )
        time.sleep(1)  # The upstream still holds the calls that wrk walked away from.
    table(rows)


def _time(case: Case, *arguments: str | Path) -> float:
    started = time.monotonic()
    command = pinned([*case.install.command, *arguments], SUBJECT_CORE)
    env = os.environ | case.install.env
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
    if result.returncode:
        raise BenchError((result.stderr or result.stdout)[-1500:].strip())
    return time.monotonic() - started


def _serve(stage: Stage, rig: Rig, case: Case) -> float:
    server = case.subject.start(rig, stage.upstream, case)
    return time.monotonic() - server.started


# A case's label starts with the command that it times.
_COMMANDS: dict[str, Callable[[Stage, Rig, Case], float]] = {
    "serve": _serve,
    "--help": lambda stage, rig, case: _time(case, "--help"),
    "check": lambda stage, rig, case: _time(case, "check", write_policy(rig, stage.upstream, case)),
}


def measure_commands(stage: Stage, group: Group) -> None:
    times: dict[str, list[float]] = {case.name: [] for case in group.cases}
    for _ in range(1 + stage.rounds):  # The first fills the bytecode and file caches.
        for case in group.cases:
            if (earlier := times.pop(case.name, None)) is not None:
                with stage.attempt(case.name), Rig() as rig:
                    seconds = _COMMANDS[case.name.split()[0]](stage, rig, case)
                    times[case.name] = [*earlier, seconds]
    table([{"Command": name, "Seconds": figure(median(each[1:]))} for name, each in times.items()])
