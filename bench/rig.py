"""Child processes: started on a chosen core, measured by the kernel, and always stopped."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
BENCH = Path(__file__).parent
_CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE, SUBJECT_CORE = _CORES[0], _CORES[-1]
_ports_taken: set[int] = set()


class BenchError(Exception):
    """A figure would be wrong or cannot be had; the run fails."""


class MissingPeerError(Exception):
    """An optional peer is not installed; the run goes on without it."""


def program(name: str) -> str:
    # Debian keeps nginx in sbin, which is not on an ordinary user's path.
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        raise BenchError(f"{name} is not installed")
    return found


def free_port() -> int:
    while True:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _ports_taken:
            _ports_taken.add(port)
            return port


def eventually(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


@dataclass(frozen=True)
class Server:
    """A process and all that it has started, with its output in `folder`."""

    process: subprocess.Popen[bytes]
    port: int
    folder: Path
    started: float

    def pids(self) -> list[int]:
        members = []
        for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
            with suppress(OSError):
                if os.getpgid(pid) == self.process.pid:
                    members.append(pid)
        return members

    def cpu_seconds(self) -> float:
        """User and system time of every thread, from clocks that count nanoseconds, not ticks."""
        # This is the clock id that clock_getcpuclockid(3) gives; Python has no binding for it.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids())

    def megabytes(self, field: str) -> float:
        """`VmRSS` is the resident memory now, and `VmHWM` its peak."""
        reports = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids())
        return sum(int(text.split(f"{field}:")[1].split()[0]) for text in reports) * 1024 / 1e6

    def settle(self) -> None:
        """Wait for the work in hand, so that it is charged to the round that caused it."""

        def is_idle() -> bool:
            before = self.cpu_seconds()
            time.sleep(0.12)
            return self.cpu_seconds() - before < 0.002

        eventually(is_idle, 10)

    def is_listening(self) -> bool:
        if self.process.poll() is not None:
            said = (self.folder / "stderr").read_text(errors="replace")[-1500:].strip()
            raise BenchError(f"exited with status {self.process.returncode}: {said}")
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def stop(self) -> None:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Rig(ExitStack):
    """Owns temporary folders and servers until its `with` block ends."""

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="firescreen-bench-")))

    def start(
        self,
        command: Sequence[str | Path],
        folder: Path,
        port: int,
        core: int = SUBJECT_CORE,
        env: Mapping[str, str] | None = None,
    ) -> Server:
        started = time.monotonic()
        # Append mode, so that the audit log can be emptied between rounds.
        with (folder / "stdout").open("ab") as stdout, (folder / "stderr").open("ab") as stderr:
            process = subprocess.Popen(
                pinned(command, core),
                cwd=folder,
                # Built from nothing: a real key or an HTTPS_PROXY must not reach a subject.
                env={"PATH": os.environ["PATH"], "HOME": str(folder), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        server = Server(process, port, folder, started)
        self.callback(server.stop)
        if not eventually(server.is_listening, 120):
            raise BenchError(f"{command[0]} did not listen within two minutes")
        return server


def pinned(command: Sequence[str | Path], core: int) -> list[str]:
    return [program("taskset"), "-c", str(core), *map(str, command)]
