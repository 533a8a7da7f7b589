"""Firecrawl's own strictness: no repairs, no nulls and no unknown keys."""

from collections.abc import Iterator, Mapping
from typing import Any

from proxy.firecrawl.catalogue import Field, Values
from proxy.firecrawl.kinds import OBJECT, TAGGED

Path = list[str | int]

_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "object": (dict,),
}


def issues(fields: Mapping[str, Field], given: Values, path: Path) -> Iterator[Values]:
    for name, field in fields.items():
        if name in given:
            yield from _field_issues(field, given[name], [*path, name])
        elif field.required:
            yield _issue("invalid_type", [*path, name], "Invalid input: expected a value")
    for name in given.keys() - fields.keys():
        yield _issue("unrecognized_keys", path, f'Unrecognized key: "{name}"')


def from_query(fields: Mapping[str, Field], parameters: Values) -> Values:
    """A query string has only text, so here Firecrawl converts."""

    def convert(field: Field, value: Any) -> Any:
        if field.many:
            return value if type(value) is list else [value]
        return value if (converted := field.kind.read(value)) is None else converted

    return {
        name: convert(fields[name], value) if name in fields else value
        for name, value in parameters.items()
    }


def _field_issues(field: Field, value: Any, path: Path) -> Iterator[Values]:
    if not field.many:
        yield from _item_issues(field, value, path)
    elif type(value) is not list:
        yield _issue("invalid_type", path, "Invalid input: expected array")
    elif field.options is None and len(set(map(type, value))) > 1:
        yield _issue("invalid_union", path, "Invalid input")
    else:
        for index, item in enumerate(value):
            yield from _item_issues(field, item, [*path, index])


def _item_issues(field: Field, value: Any, path: Path) -> Iterator[Values]:
    if field.kind is TAGGED and type(value) is dict:
        given, value = dict(value), value.get("type")
        if field.options is not None and type(given.pop("type", None)) is str:
            yield from issues(field.options.get(value, {}), given, path)
    if type(value) not in _TYPES[field.kind.type] or (value and field.kind.read(value) is None):
        yield _issue("invalid_type", path, f"Invalid input: expected {field.kind.noun}")
    elif field.choices and value not in field.choices and value.lower() not in field.aliases:
        yield _issue("invalid_value", path, f"Invalid option: expected {'|'.join(field.choices)}")
    elif field.min is not None and value < field.min:
        yield _issue("too_small", path, f"Too small: expected number to be >={field.min}")
    elif field.max is not None and value > field.max:
        yield _issue("too_big", path, f"Too big: expected number to be <={field.max}")
    elif field.kind is OBJECT:
        yield from issues(field.fields, value, path)


def _issue(code: str, path: Path, message: str) -> Values:
    return {"code": code, "path": path, "message": message}
