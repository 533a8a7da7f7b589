"""Load from wrk: one thread, keep-alive connections, and a case's calls in turn."""

import subprocess

import msgspec

from bench.case import Case, tool_call
from bench.nginx import CONF
from bench.rig import HOST, BenchError, Server, program


class Load(msgspec.Struct):
    replies: int
    seconds: float
    p99_ms: float
    broken: int  # Socket errors and timeouts.
    refused: int  # Statuses from 400 up.
    wrong: int  # Inspected replies that were not as expected.


def wrk_command(
    case: Case, server: Server, connections: int, seconds: int, inspect: bool = False
) -> list[str]:
    requests = server.folder / "requests"
    if not requests.exists():
        requests.write_bytes(b"\0".join(call.render(server.port) for call in case.calls()))
    command = [program("wrk"), "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "20s"]
    command += ["-s", str(CONF / "wrk.lua"), f"http://{HOST}:{server.port}", "--", str(requests)]
    if case.make_call is tool_call:
        return [*command, str(case.status), "mcp"]
    return [*command, str(case.status)] if inspect or case.status != 200 else command


def run(case: Case, server: Server, connections: int, seconds: int, inspect: bool = False) -> Load:
    """Without `inspect`, plain searches get only wrk's own free count of statuses from 400 up."""
    command = wrk_command(case, server, connections, seconds, inspect)
    wrk = subprocess.run(command, capture_output=True, text=True, check=False)
    if wrk.returncode or wrk.stderr:
        raise BenchError(f"wrk failed: {wrk.stderr or wrk.stdout}")
    load = msgspec.json.decode(wrk.stdout.splitlines()[-1], type=Load)
    wrong = max(load.wrong, load.refused if case.status == 200 else 0)
    if wrong or load.broken or not load.replies:
        raise BenchError(f"{wrong} of {load.replies} replies wrong, {load.broken} socket errors")
    return load
