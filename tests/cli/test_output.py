"""Colour in a terminal, plain text in a pipe, and exit codes."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from proxy import __version__
from proxy.cli.presets import PRESETS
from tests.support.processes import BUILD, COMMAND, environment, firescreen

DEFAULT, STARTER = PRESETS / "default.yaml", PRESETS / "starter.yaml"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def in_a_terminal(arguments, **env):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=theirs, stderr=subprocess.DEVNULL, env=environment(**env)
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    process.wait()
    return shown.decode().replace("\r\n", "\n")


@pytest.fixture(autouse=True)
def no_colour_settings(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", DEFAULT],
        ["explain", DEFAULT, "/v2/search", '{"query": "[bold]q"}'],
        ["diff", STARTER, DEFAULT],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_terminal_gets_the_same_text_in_colour(arguments):
    piped, shown = firescreen(*arguments).stdout, in_a_terminal(arguments)
    assert "\x1b" not in piped
    assert shown != piped
    assert COLOUR.sub("", shown) == piped


def test_no_color_is_honoured():
    assert in_a_terminal(["check", DEFAULT], NO_COLOR="1") == firescreen("check", DEFAULT).stdout


def test_an_ascii_locale_loses_no_line():
    plain = firescreen("diff", STARTER, DEFAULT, env={"PYTHONIOENCODING": "ascii"})
    assert plain.stdout == firescreen("diff", STARTER, DEFAULT).stdout.replace("→", "\\u2192")


def test_a_reader_that_has_left_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "check", DEFAULT], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("arguments", [[], ["chek"], ["check"], ["diff", "a", "b", "--fail-o-w"]])
def test_a_mistyped_command_exits_2(arguments):
    done = firescreen(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("usage: firescreen")


def test_the_version_is_printed():
    python = sys.version.split()[0]
    said = f"firescreen {__version__} ({BUILD}, Python {python})\n"
    assert firescreen("--version").stdout == said


def test_help_loads_none_of_the_slow_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "proxy", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "explain" in done.stdout
    assert "proxy.cli.main" in imported
    assert not imported & {"pydantic", "rich", "yaml", "uvloop", "httpx", "msgspec"}
