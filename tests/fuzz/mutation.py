"""Changing one node of a document. Most changes of single bytes never get past its syntax."""

import copy
import json
from functools import partial

import yaml

_NUMBERS = [0, -1, 1, 101, 0.5, 1e308, -1e308, 2**53, 2**63, 2**64, 10**400]
_TEXTS = [
    *("", " ", "\0", "\r\n", "\u00b2", "\u0130", "\u0663", "\U0001f600", "a" * 300, "9" * 4400),
    *("1e999", "nan", "-inf", "0s", "1e9d", "0/day", "0000-00-00", "9999-12-31T23:59:59-23:59"),
    *("[", "[[]]", '{"type": []}', "(", "{id}", "/", "..", "*.", "xn--", "http://[", "a:99999"),
]
_ODD_VALUES = [None, True, False, [], {}, [[]], [{}], [None], *_NUMBERS, *_TEXTS]

JSON = (json.loads, json.dumps)
YAML = (
    partial(yaml.load, Loader=yaml.CSafeLoader),
    partial(yaml.dump, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False),
)


def mutate(data, syntax, words, random):
    """None if `data` is no document."""
    read, write = syntax
    try:
        root = [read(data)]
        places = list(_places(root))
        holder, key = random.choice(places)
        other_holder, other_key = random.choice(places)
        value = copy.deepcopy(
            random.choice(
                [random.choice(_ODD_VALUES), random.choice(words), other_holder[other_key]]
            )
        )
        old, name = holder[key], random.choice(random.choice([words, words, _TEXTS]))
        match random.randrange(8):
            case 0 if holder is not root:
                del holder[key]
            case 1 | 2 if type(holder) is dict:
                holder[name] = value
            case 1 | 2 if holder is not root:
                holder.append(value)
            case 3 if type(holder) is dict:
                holder[name] = holder.pop(key)
            case 4:
                holder[key] = random.choice([[old], {name: old}, json.dumps(old), f"{old}{value}"])
            case _:
                holder[key] = value
        return write(root[0]).encode()
    except Exception:  # each library has many ways to refuse a text, and none matters here
        return None


def _places(node):
    keys = node if type(node) is dict else range(len(node)) if type(node) is list else ()
    for key in keys:
        yield node, key
        yield from _places(node[key])
