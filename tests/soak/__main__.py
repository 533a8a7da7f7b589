"""`python -m tests.soak --seconds N [PART]`: exit 1 if the proxy breaks a promise.

The faults and the deployment run for N seconds each; the other parts have a fixed size. No check is
a matter of speed: each waits for a condition, far longer than it should take, or counts processor
time. It reads /proc, so it needs Linux. The deployment needs redis-server.
"""

import argparse
import resource
import sys

import uvloop

from tests.soak import deployment, faults, flooding, limits, overload
from tests.soak.trial import run

PARTS = {
    "faults": faults.TRIALS,
    "deployment": deployment.TRIALS,
    "floods": flooding.TRIALS,
    "overload": overload.TRIALS,
    "limits": limits.TRIALS,
}
DESCRIPTORS = 8192


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < DESCRIPTORS:
        parser.error(f"needs {DESCRIPTORS} descriptors, and `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, hard))
    trials = [each for name, part in PARTS.items() if options.part in (name, None) for each in part]
    violations = sum(uvloop.run(run(each, options.seconds)) for each in trials)
    print(f"FAILED: {violations} violated" if violations else "ok")
    return int(bool(violations))


if __name__ == "__main__":
    sys.exit(main())
