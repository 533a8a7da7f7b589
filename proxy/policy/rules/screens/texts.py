"""Which texts of a call a screen reads."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from proxy.firecrawl.fields import Values
from proxy.firecrawl.kinds import DOMAIN, OBJECT, URL, as_list, split, unpack
from proxy.policy.rules.fields import FieldRule, FieldRules

_ENCODINGS = 2  # A URL in another's query is encoded twice.
_PACKINGS = 5  # No field lies deeper than this, so no rule unpacks JSON text any further.

Outgoing = list[tuple[str, str]]  # each text, after the name of its field


def add_outgoing(found: Outgoing, rules: FieldRules, given: Values, values: Values) -> None:
    """The texts among checked `values` that the caller chose.

    The policy's own values are left out, and so are Firecrawl's names for fields and choices.
    """
    for name, value in values.items():
        if type(value) not in (str, list, dict):
            continue
        rule = rules.by_name.get(name)
        if rule is None:
            found += ((rules.prefix + name, text) for text in texts_in(value))
        elif value is not rule.fallback:
            if type(value) is list:
                for item in value:
                    _add_item(found, rule, item, None)
            else:
                _add_item(found, rule, value, given.get(name))
            if (kind := rule.field.kind) is URL or kind is DOMAIN:
                _add_as_written(found, rule, given.get(name), value)


def _add_item(found: Outgoing, rule: FieldRule, item: Any, given: Any) -> None:
    if type(item) is str:
        if not rule.field.choices:
            found.append((rule.name, item))
    elif type(item) is dict and rule.keys is not None:
        add_outgoing(found, rule.keys, OBJECT.read(given) or {}, item)
    elif type(item) is dict and rule.field.choices:
        if len(item) > 1:
            options = {key: value for key, value in item.items() if key != "type"}
            own = (rule.options or {}).get(item["type"].lower())
            add_outgoing(found, own or FieldRules.of(f"{rule.name}.", {}, {}), {}, options)
    else:
        found += ((rule.name, text) for text in texts_in(item))


def _add_as_written(found: Outgoing, rule: FieldRule, given: Any, value: Any) -> None:
    """Also screen a host as written. It is sent in lower case, where a key no longer matches."""
    sent = set(value) if type(value) is list else {value}
    kind = rule.field.kind
    for item in (each for each in as_list(given) if type(each) is str):
        for written in split(item) if kind.splits else [item]:
            if written not in sent and kind.read(written) in sent:
                found.append((rule.name, written))


def texts_in(value: Any, unpacks: int = 0) -> Iterator[str]:
    """Every text at any depth, keys too."""
    pending = [value]
    while pending:
        if type(value := pending.pop()) is dict:
            pending += (*value, *value.values())
        elif type(value) is list:
            pending += value
        elif type(value) is str:
            yield value
            if unpacks and (inner := unpack(value)) is not value:
                yield from texts_in(inner, unpacks - 1)


def every_text_in(arguments: Any) -> Iterator[str]:
    """Every text, even inside an object sent as JSON text, since a refusal can quote its keys."""
    return texts_in(arguments, _PACKINGS)


def decodings_of(text: str) -> list[str]:
    """What else a text says if it is a URL, or holds one."""
    readings = [text]
    while len(readings) <= _ENCODINGS and (decoded := unquote(readings[-1])) != readings[-1]:
        readings.append(decoded)
    if "+" in (last := readings[-1]) and ("://" in last or "=" in last):  # In a URL, + is a space.
        readings.append(last.replace("+", " "))
    return readings[1:]
