"""Follows a page of the manual from top to bottom, as its reader would.

- A block whose first line is `# NAME.EXT` is saved under that name. With `, at the end` after the
  name, it is added to that file.
- In a `console` block, each `$` line runs in one shell, and must print the lines below it. `…`
  stands for any text. Blocks of `sh` are not run: they need Docker, an account or the like.
- A command that starts with `sleep N;` waits for something. It is repeated until it prints what
  is shown, so a busy machine does not fail it.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from itertools import count

from tests.support.processes import COMMAND, environment
from tests.support.programs import free_port, need, until

PATIENCE = 60
_PORTS = re.compile(r"\b(3002|6379|8080|8081|8090|8091|9000)\b")

# The pages rely on default ports, which may be taken. A later option overrides these.
_FIRESCREEN = """#!/bin/sh
verb=$1; shift
case $verb in
  serve) set -- --listen 127.0.0.1:8080 --admin 127.0.0.1:8081 "$@";;
  mock) set -- --listen 127.0.0.1:3002 "$@";;
esac
exec {command} "$verb" "$@"
"""


class Reader:
    def __init__(self, folder):
        self._home, self._private = folder / "home", folder / "private"
        self._home.mkdir()
        self._private.mkdir()
        self._ports, self._numbers = {}, count()
        self._install("firescreen", _FIRESCREEN.format(command=shlex.join(COMMAND)))
        self._install("python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        self._shell = subprocess.Popen(
            [need("bash")],
            stdin=subprocess.PIPE,
            cwd=self._home,
            env=environment(
                PATH=f"{self._private}{os.pathsep}{os.environ['PATH']}",
                FIRESCREEN_UPSTREAM_URL=self._moved("http://127.0.0.1:3002"),
            ),
            text=True,
            start_new_session=True,
        )

    def close(self):
        os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()
        for output in self._private.glob("*.out"):
            assert "Traceback" not in output.read_text(), output.read_text()

    def follow(self, block):
        if block.language == "console":
            for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                self.run(*re.split(r"(?<!\\)\n", step, maxsplit=1))
        elif named := re.match(r"# (\S+\.\w+)(, at the end)?\n", block.text):
            with (self._home / named[1]).open("a" if named[2] else "w") as file:
                file.write(self._moved(block.text))

    def run(self, command, shown):
        command, waits = re.subn(r"^sleep \d+; ", "", command)
        if (program := command.split()[0]) in ("curl", "redis-server"):
            need(program)
        parts = self._moved(shown).strip().split("…")
        expected = re.compile(".*".join(map(re.escape, parts)), re.DOTALL)
        deadline, output = time.monotonic() + PATIENCE, self._start(command)
        while not expected.fullmatch(printed := output.read_text().strip()):
            may_change = (waits or command.endswith("&")) and time.monotonic() < deadline
            assert may_change, f"$ {command}\n{printed}\n\nbut the page shows:\n{shown}"
            time.sleep(0.2 if waits else 0.02)
            if waits:
                output = self._start(command)

    def _start(self, command):
        """Returns the file of its output, once the shell is ready for the next command."""
        output = self._private / f"{next(self._numbers)}.out"
        done = output.with_suffix(".done")
        redirected = f"{{ {self._moved(command)}\n}} </dev/null >{shlex.quote(str(output))} 2>&1"
        print(f"{redirected}; : >{shlex.quote(str(done))}", file=self._shell.stdin, flush=True)
        until(done.exists, PATIENCE)
        return output

    def _install(self, name, script):
        (self._private / name).write_text(self._moved(script))
        (self._private / name).chmod(0o755)

    def _moved(self, text):
        """The same text, on free ports."""
        assert "api.firecrawl.dev" not in text, "an example that is run must use the mock"
        return _PORTS.sub(lambda port: self._ports.setdefault(port[0], str(free_port())), text)
