"""Which firescreen a case runs: the one in a checkout, or the one in an environment."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.rig import BENCH, BenchError

# The first release does not say this in --version, so it is asked of the modules that load.
_PROBE = """
import platform, sys, proxy.cli.serve
form = "compiled" if "proxy.native__mypyc" in sys.modules else "interpreted"
print(f"Python {platform.python_version()}, {form}")
"""


@dataclass(frozen=True)
class Install:
    python: Path = Path(sys.executable)
    tree: Path | None = BENCH.parent  # None, for the package that is installed with that Python
    name: str = ""

    @staticmethod
    def at(text: str) -> "Install":
        folder = Path(text).absolute()
        if (folder / "proxy").is_dir():
            return Install(tree=folder, name=folder.name)
        if (folder / "bin/python").exists():
            return Install(folder / "bin/python", None, folder.name)
        raise BenchError(f"{text} is neither a checkout of firescreen nor a Python environment")

    @property
    def command(self) -> list[str | Path]:
        return [self.python, "-P", "-m", "proxy"]

    @property
    def env(self) -> dict[str, str]:
        return {"PYTHONPATH": str(self.tree or "")}


@cache
def describe(install: Install) -> str:
    command = [str(install.python), "-P", "-c", _PROBE]
    said = subprocess.run(command, env=install.env, capture_output=True, text=True, check=False)
    if said.returncode:
        raise BenchError(f"{install.python} cannot run firescreen: {said.stderr[-300:].strip()}")
    return ", ".join(filter(None, [install.name, said.stdout.strip()]))
