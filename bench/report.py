"""Markdown for the terminal and the docs: tables, and what the figures were measured on."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from bench.installs import Install, describe
from bench.rig import BenchError, program
from bench.subjects import NODE_MODULES, PEERS


def figure(value: float) -> str:
    """About three digits, which is more than the noise allows already."""
    if 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    return f"{value:,.{0 if abs(value) >= 100 or not value else 1 if abs(value) >= 10 else 2}f}"


def table(rows: Sequence[Mapping[str, str]]) -> None:
    """Names on the left, figures on the right, and no column that is wholly empty."""
    if not rows:
        return
    first, *others = (title for title in rows[0] if any(row[title] for row in rows))
    width = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
    rule = {first: "-" * width[first]} | {title: ":".rjust(width[title], "-") for title in others}
    for row in ({title: title for title in width}, rule, *rows):
        cells = [row[first].ljust(width[first]), *(row[t].rjust(width[t]) for t in others)]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def _versions() -> Iterator[str]:
    yield describe(Install())
    for name in ("firescreen", "uvloop", "httptools", "msgspec"):
        with suppress(metadata.PackageNotFoundError):
            yield f"{name} {metadata.version(name)}"
    for name in ("nginx", "wrk", "redis-server", "node"):
        with suppress(BenchError):
            said = subprocess.run([program(name), "-v"], capture_output=True, check=False)
            if version := re.search(rb"\d+\.\d+\.\d+", said.stdout + said.stderr):
                yield f"{name} {version[0].decode()}"
    if (manifest := NODE_MODULES / "firecrawl-mcp/package.json").exists():
        yield f"firecrawl-mcp {json.loads(manifest.read_text())['version']}"
    for found in PEERS.glob("litellm/lib/*/site-packages/litellm-*.dist-info"):
        yield found.stem.replace("-", " ")


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"Linux {platform.release().split('-')[0]}.\n{', '.join(_versions())}."
    )
