"""Measure the proxy beside its peers, and print the figures as Markdown.

Needs nginx with its Lua module and lua-cjson, wrk, and for `spend` redis-server. The optional peers
come from bench/install-peers. The exit status is 1 if any case fails.
"""

import argparse
import os
import resource
import shlex
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench import chart, load, report
from bench.case import Case, Group
from bench.installs import Install, describe
from bench.rig import LOAD_CORE, SUBJECT_CORE, BenchError, Rig, pinned
from bench.stage import Stage
from bench.subjects import PROXY
from bench.suites import SUITES, Suite
from bench.upstream import Upstream


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} or all (default: rest)")
    add("--rounds", type=int, default=5, metavar="N", help="rounds of each case (default: 5)")
    add("--seconds", type=int, default=2, metavar="S", help="length of a round (default: 2)")
    add(
        "--only",
        action="append",
        metavar="SUBSTRING",
        help="only cases with this in 'GROUP: CASE', as in '3 KB: firescreen'; may be repeated",
    )
    add(
        "--against",
        action="append",
        default=[],
        metavar="FOLDER",
        help="also run each case of firescreen from this checkout, or as it is installed in this"
        " Python environment, in the same alternating rounds; may be repeated",
    )
    add("--chart", type=Path, metavar="FILE", help="draw the figures of rest as an SVG")
    add("--hold", action="store_true", help="start the first case and wait, for a profiler")
    options = parser.parse_args()
    options.suites = list(SUITES) if "all" in options.suites else options.suites or ["rest"]
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"no suite named {unknown[0]}; choose from {', '.join(SUITES)} or all")
    if options.rounds < 1 or options.seconds < 1:
        parser.error("--rounds and --seconds must be at least 1")
    if options.chart and "rest" not in options.suites:
        parser.error("--chart draws the rest suite; name it too")
    return options


def _select(suite: Suite, only: list[str] | None, against: list[Install]) -> Suite:
    def narrow(group: Group) -> Group:
        names = ((case, f"{group.title}: {case.name}".lower()) for case in group.cases)
        cases = [case for case, name in names if any(part.lower() in name for part in only or [""])]
        return replace(group, cases=[each for case in cases for each in twins(case)])

    def twins(case: Case) -> list[Case]:
        if not against or case.subject is not PROXY:
            return [case]
        return [case.run_by(install) for install in (case.install, *against)]

    narrowed = [(measure, narrow(group)) for measure, group in suite]
    return [(measure, group) for measure, group in narrowed if group.cases]


def _hold(stage: Stage, rig: Rig, group: Group) -> None:
    case = group.cases[0]
    server = stage.start(rig, case)
    wrk = pinned(load.wrk_command(case, server, case.connections, 10), LOAD_CORE)
    print(f"{group.title}: {case.name} is pid {server.process.pid}, with logs in {server.folder}")
    print(f"Load it with this, and stop it with Ctrl-C:\n\n{shlex.join(wrk)}", flush=True)
    signal.pause()


def _run(options: argparse.Namespace) -> bool:
    against = [Install.at(folder) for folder in options.against]
    if len(set(map(describe, against))) < len(against):
        raise BenchError("two folders of --against would have the same label; rename one")
    chosen = [
        (name, measure, group)
        for name in options.suites
        for measure, group in _select(SUITES[name], options.only, against)
    ]
    if not chosen:
        raise BenchError(f"no case of {', '.join(options.suites)} matches {options.only}")
    if LOAD_CORE == SUBJECT_CORE:
        raise BenchError("two cores are needed: one for the subject and one for the load")
    # Children inherit both: the core, unless they are subjects, and room for 10,000 sockets.
    os.sched_setaffinity(0, {LOAD_CORE})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with Rig() as rig:
        stage = Stage(Upstream(rig), options.rounds, options.seconds)
        if options.hold:
            with suppress(KeyboardInterrupt), stage.attempt("--hold"):
                _hold(stage, rig, chosen[0][2])
            return not stage.failed
        print(report.machine())
        print(f"Medians of {stage.rounds} rounds of {stage.seconds} s. Ratios: to the first row.\n")
        panels = {}
        for name, measure, group in chosen:
            print(f"## {name}: {group.title}\n", flush=True)
            figures = measure(stage, group)
            if name == "rest" and isinstance(figures, dict):
                panels[group.title] = figures
    if options.chart and not stage.failed:
        options.chart.write_text(chart.draw(panels), encoding="utf-8")
    return not stage.failed


def main() -> int:
    # These too must unwind, since the servers would outlive a plain exit.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return 0 if _run(_parse()) else 1
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
