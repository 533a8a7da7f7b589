"""The commands and their options. A verb's module is imported only when it runs."""

import argparse
import gc
import os
import re
import sys
from datetime import date
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from types import ModuleType

from proxy import build
from proxy.address import Address
from proxy.cli.presets import PRESETS
from proxy.errors import Failure


def _address(text: str) -> Address:
    try:
        return Address.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error}") from None


def _month(text: str) -> date:
    if not (match := re.fullmatch(r"([2-8][0-9]{3})-(0?[1-9]|1[0-2])", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a month; write it like 2031-03")
    return date(int(match[1]), int(match[2]), 1)


def _price(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text.strip()):
        advice = "write it like 0.00083, with a point and no currency"
        raise argparse.ArgumentTypeError(f"{text!r} is not a price; {advice}")
    return Decimal(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="firescreen",
        description="A policy proxy between AI agents and Firecrawl, over REST and MCP.",
        epilog="Start with: firescreen serve --demo",
    )
    parser.add_argument("--version", action="version", version=f"firescreen {build.describe()}")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)

    def verb(name: str, about: str, *policies: str) -> argparse.ArgumentParser:
        command = verbs.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        for policy in policies:
            command.add_argument(policy, type=Path, metavar=policy.upper(), help="a policy file")
        return command

    def flag(command: argparse.ArgumentParser, name: str, about: str) -> None:
        command.add_argument(name, action="store_true", help=about)

    serve = verb("serve", "run the proxy")
    serve.add_argument(
        "policy", nargs="?", type=Path, metavar="POLICY", help="without one: no auth, loopback only"
    )
    serve.add_argument("--listen", type=_address, metavar="ADDRESS", help="HOST:PORT or unix:PATH")
    serve.add_argument("--admin", type=_address, metavar="ADDRESS", help="of the admin listener")
    flag(serve, "--demo", "answer from the built-in mock, at no cost")
    flag(serve, "--watch", "also apply a policy that is written in place")

    check = verb("check", "validate a policy, run its tests and show what it allows", "policy")
    flag(check, "--json", "print JSON")
    flag(check, "--forbid-page-content", "fail if anyone can make Firecrawl fetch a page")

    explain = verb("explain", "show what a policy does with one request", "policy")
    explain.add_argument("route", metavar="ROUTE", help="a path, such as /v2/search")
    explain.add_argument("body", metavar="BODY", help="JSON, @FILE, or - for standard input")
    explain.add_argument("--tool", help="the tool, on an MCP route")
    explain.add_argument("--team", help="the caller's team")

    diff = verb("diff", "show how two policies differ in behaviour", "old", "new")
    flag(diff, "--fail-on-widening", "exit 1 if the new one allows more")

    shipped = [each.name for each in PRESETS.iterdir()]
    presets = sorted(name.removesuffix(".yaml") for name in shipped if name.endswith(".yaml"))
    init = verb("init", "print a policy to start from")
    init.add_argument("preset", nargs="?", choices=presets, default="starter")

    key = verb("key", "make API keys, and the lines that let them in")
    key.add_argument("names", nargs="+", metavar="NAME", help="a caller's name")
    key.add_argument("--team", help="the team of each")
    flag(key, "--json", "print JSON")
    key.add_argument("--prefix", default="fs-", help="how the key starts (default: fs-)")

    verb("schema", "print the JSON Schema of a policy, for editors")

    usage = verb("usage", "show credits by team, caller and day", "policy")
    usage.add_argument("--month", type=_month, metavar="YYYY-MM", help="only this month, in UTC")
    usage.add_argument("--by", choices=("team", "caller", "day"), help="add the rows up")
    usage.add_argument("--price", type=_price, help="of one credit; adds a column for the cost")
    flag(usage, "--csv", "print CSV")

    jobs = verb("jobs", "show the jobs that are running, or cancel one", "policy")
    jobs.add_argument("--cancel", metavar="ID", help="have the proxy cancel this job")
    flag(jobs, "--json", "print JSON")

    mock = verb("mock", "run a stand-in Firecrawl")
    mock.add_argument("--listen", type=_address, metavar="ADDRESS", default="127.0.0.1:3002")
    mock.add_argument("--latency", metavar="DURATION", default="0", help="such as 250ms")

    stdio = verb("stdio", "serve one MCP route on standard input and output", "policy")
    stdio.add_argument("--route", metavar="PATH", help="needed if the policy has several")
    return parser


def _command(verb: str) -> ModuleType:
    # We use no plugin, and the search for them reads every installed package's metadata.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    # Imports, a load and a call make many objects and few cycles, so most scans would find nothing.
    gc.disable()
    module = import_module(f"proxy.cli.{verb}")
    if verb in ("serve", "stdio", "mock"):  # The others end before garbage can pile up.
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
    return module


def main() -> None:
    """Exits 0, 1 if the answer is no or the work failed, or 2 if the command was mistyped."""
    options = _parser().parse_args()
    try:
        status = _command(options.verb).run(options)
        sys.stdout.flush()
    except Failure as failure:
        sys.exit(str(failure))
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # Python would otherwise search every object for cycles as it exits.
    sys.exit(status)
