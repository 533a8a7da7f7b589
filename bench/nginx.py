"""Starts nginx in one of the roles that `conf/` holds."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from string import Template

from bench.corpus import encode
from bench.rig import BENCH, SUBJECT_CORE, Rig, Server, free_port, program

CONF = BENCH / "conf"


class _Config(Template):
    delimiter = "@"  # nginx's own variables start with $.


def start(
    rig: Rig, role: str, folder: Path, settings: Mapping[str, object], core: int = SUBJECT_CORE
) -> Server:
    """`settings` fill the role's configuration, and reach its Lua as `settings.json`."""
    nginx, port = program("nginx"), free_port()
    build = subprocess.run([nginx, "-V"], capture_output=True, text=True, check=True).stderr
    modules = re.search(r"--modules-path=(\S+)", build)
    config = _Config((CONF / "common.conf").read_text()).substitute(
        modules=modules[1] if modules else "/usr/lib/nginx/modules",
        scripts=CONF,
        role=_Config((CONF / f"{role}.conf").read_text()).substitute(settings, port=port),
    )
    (folder / "nginx.conf").write_text(config)
    (folder / "settings.json").write_bytes(encode(settings))
    return rig.start([nginx, "-p", f"{folder}/", "-c", "nginx.conf"], folder, port, core)
