"""`firescreen init`"""

import sys
from argparse import Namespace
from importlib.resources import files


def run(options: Namespace) -> None:
    sys.stdout.buffer.write((files("proxy") / "presets" / f"{options.preset}.yaml").read_bytes())
