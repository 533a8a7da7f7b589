"""`firescreen key`"""

import json
import re
import secrets
import textwrap
from argparse import Namespace
from collections import Counter

import yaml

from proxy.cli.terminal import Terminal
from proxy.credentials import digest_of
from proxy.errors import Failure
from proxy.policy.source.name import checked_name


def run(options: Namespace) -> None:
    _check(options)
    keys = {name: options.prefix + secrets.token_hex(24) for name in options.names}
    team = {"team": options.team} if options.team else {}
    entries = {name: {"sha256": digest_of(key).hex(), **team} for name, key in keys.items()}
    if options.json:
        made = [{"name": name, "key": key, **entries[name]} for name, key in keys.items()]
        print(json.dumps(made, indent=2))
        return
    if len(keys) == 1:
        print(f"The key, shown only this once:\n\n  {keys[options.names[0]]}\n")
        print("Its line, for `keys` in the policy or for a keys file:\n")
    else:
        print("The keys, shown only this once:\n")
        Terminal().table([*keys.items()], "  ")
        print("\nTheir lines, for `keys` in the policy or for a keys file:\n")
    lines = yaml.safe_dump(
        entries, default_flow_style=None, allow_unicode=True, width=1000, sort_keys=False
    )
    print(textwrap.indent(lines, "  "), end="")


def _check(options: Namespace) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.~-]*", options.prefix):
        raise Failure("the prefix must fit in a header and a path; use A-Z a-z 0-9 _ . ~ -")
    for name in (*options.names, *filter(None, [options.team])):
        try:
            checked_name(name.strip())
        except ValueError as error:
            raise Failure(f"{name!r} {error}") from None
    [(name, times)] = Counter(map(str.strip, options.names)).most_common(1)
    if times > 1:
        raise Failure(f"{name!r} is named twice; use a name of its own for each caller")
