"""`firescreen init`"""

import sys
from argparse import Namespace

from proxy.cli.presets import PRESETS


def run(options: Namespace) -> None:
    sys.stdout.buffer.write((PRESETS / f"{options.preset}.yaml").read_bytes())
