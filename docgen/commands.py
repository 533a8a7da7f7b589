"""The commands, from the parser that reads them, and the policies that `init` prints."""

from argparse import Action, ArgumentParser, _SubParsersAction
from itertools import takewhile

from docgen.markdown import code, table
from proxy.cli.main import _parser
from proxy.cli.presets import PRESETS


def commands() -> str:
    """argparse has no public way to list its commands or their options."""
    [verbs] = (each for each in _parser()._actions if isinstance(each, _SubParsersAction))
    rows = (row for name, verb in verbs.choices.items() for row in _rows(name, verb))
    return table(("Command", "Option", "Does"), rows)


def _rows(name: str, verb: ArgumentParser) -> list[tuple[str, str, str]]:
    actions = [each for each in verb._actions if each.dest != "help"]
    words = [name, *(_operand(each) for each in actions if not each.option_strings)]
    options = [("", _option(each), _help(each)) for each in actions if each.option_strings]
    return [(f"**{code(' '.join(words))}**", "", str(verb.description).rstrip(".")), *options]


def _operand(action: Action) -> str:
    name = str(action.metavar or action.dest.upper())
    return {"?": f"[{name}]", "+": f"{name}…"}.get(str(action.nargs), name)


def _option(action: Action) -> str:
    if action.nargs == 0:
        return code(action.option_strings[0])
    value = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
    return code(f"{action.option_strings[0]} {value}")


def _help(action: Action) -> str:
    return action.help or f"default: {action.default}"


def presets() -> str:
    """A preset describes itself in its opening comment."""
    rows = []
    for path in sorted(PRESETS.glob("*.yaml")):
        comment = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").split("\n"))
        rows.append((code(path.stem), " ".join(line[1:] for line in comment)))
    return table(("Preset", "Is"), rows)
