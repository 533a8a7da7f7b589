"""The `firescreen` command, run as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap

import httpx

from tests.support.programs import until

COMMAND = [sys.executable, "-m", "proxy"]
ANY_PORT = "127.0.0.1:0"
WHEEL_FOLDER = os.environ.get("TESTED_WHEEL_FOLDER")  # set by `make test COMPILED=1`
# A benchmark runs in the environment of `make compiled` too, which loads `wheel_first`.
BUILD = "compiled" if WHEEL_FOLDER or "wheel_first" in sys.modules else "interpreted"

# The developer's own settings must not send a test to a real Firecrawl, or through a proxy.
_OUTSIDE = re.compile(r"(FIRECRAWL|FIRESCREEN|OTEL)_.*|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)


def environment(**more):
    kept = {name: value for name, value in os.environ.items() if not _OUTSIDE.fullmatch(name)}
    return kept | {name: str(value) for name, value in more.items()}


def firescreen(*arguments, env=None, **options):
    """Run a command to its end."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(**env or {}),
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


class Served:
    """A command that serves until it is stopped. `http` is a client for it."""

    def __init__(self, folder, *arguments, env=None, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
            options = {"stdout": out, "stderr": err, "env": environment(**env or {})} | options
            self.process = subprocess.Popen([*COMMAND, *map(str, arguments)], **options)
        self.http = httpx.Client(timeout=30, trust_env=False, verify=False)

    def wait_until_serving(self):
        pattern = re.compile(r"serving.* on (\S+)\n")
        until(lambda: pattern.search(self.log) or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        assert set(re.findall(r"starting version \S+ \((\w+)", self.log)) <= {BUILD}, self.log
        self.url = pattern.search(self.log)[1]
        if not self.url.startswith("unix:"):
            self.http.base_url = self.url
            self.address = (self.http.base_url.host, self.http.base_url.port)
        return self

    @property
    def log(self):
        return (self.folder / "stderr").read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(40)

    def kill(self):
        self.http.close()
        self.process.kill()
        self.process.wait()


class Mock(Served):
    def __init__(self, folder, latency="0"):
        super().__init__(folder, "mock", "--listen", ANY_PORT, "--latency", latency)

    def account(self):
        """`calls` and `credits`, so far."""
        return self.http.get("/mock/account").json()


class Proxy(Served):
    def __init__(self, folder, policy, *arguments, **options):
        """`policy` is YAML text, a path, or None for the default one."""
        self.path = policy
        if isinstance(policy, str):
            folder.mkdir(parents=True, exist_ok=True)
            self.path = folder / "policy.yaml"
            self.path.write_text(textwrap.dedent(policy))
        addresses = ["--listen", ANY_PORT, "--admin", ANY_PORT]  # later arguments win
        path = [self.path] if self.path else []
        super().__init__(folder, "serve", *path, *addresses, *arguments, **options)

    @property
    def admin_url(self):
        return re.search(r"metrics on (\S+)", self.log)[1]

    def admin(self, path, **options):
        return self.http.get(self.admin_url + path, **options)

    def search(self, path="/v2/search", /, key=None, headers=None, **fields):
        credential = {"Authorization": f"Bearer {key}"} if key else {}
        return self.http.post(
            path, json={"query": "q"} | fields, headers=credential | (headers or {})
        )

    def audit(self, at_least=1):
        def lines():
            found = (self.folder / "stdout").read_bytes().split(b"\n")[:-1]
            return len(found) >= at_least and found

        return [json.loads(line) for line in until(lines)]

    def reload(self, policy):
        """Rename a new policy into place, and return whether it was applied."""
        outcomes = re.compile(r"reload(ed,| refused)")
        before = len(outcomes.findall(self.log))
        draft = self.path.with_suffix(".new")
        draft.write_text(textwrap.dedent(policy))
        draft.replace(self.path)
        return until(lambda: outcomes.findall(self.log)[before:])[0] == "ed,"

    def hang_up(self):
        self.process.send_signal(signal.SIGHUP)
