"""The types of Firecrawl's fields, and the harmless spellings that each one repairs."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Final

import ada_url

from proxy import jsontext, urls
from proxy.errors import Refusal

_NUMBER: Final = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]{1,18})?")
_NOTHING: Final = ("", "null")
_DOMAIN: Final = r"^(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z0-9][a-z0-9-]{0,61}[a-z0-9]$"
_is_domain: Final = re.compile(_DOMAIN).fullmatch


@dataclass(frozen=True, eq=False)
class Kind:
    noun: str
    schema: dict[str, Any]
    read: Callable[[Any], Any]  # the value as Firecrawl spells it, or None if it is of another kind
    is_free: bool = False  # a caller's own words, which are never repaired
    splits: bool = False  # it holds no comma, so in a list a comma divides two items

    @property
    def type(self) -> str:
        return str(self.schema["type"])

    @property
    def is_text(self) -> bool:
        return self.type == "string"

    @property
    def is_number(self) -> bool:
        return self.type in ("integer", "number")


def unpack(value: Any) -> Any:
    """A list or object that was sent as JSON text, or else the value itself."""
    if type(value) is str and value.lstrip().startswith(("[", "{")):
        try:
            return jsontext.decode(value.encode())
        except Refusal:
            pass
    return value


def is_empty(value: Any) -> bool:
    """Whether it is null, an empty text or an empty list. `false` and `0` are not empty."""
    return value is None or value == "" or value == []


def says_nothing(value: Any) -> bool:
    """Models write "null" or a blank for a field that they mean to leave out."""
    return type(value) is str and value.strip() in _NOTHING


def split(text: str) -> list[str]:
    """The distinct items of a list that was sent as one text. JSON text is one item."""
    return [text] if "{" in text else list(dict.fromkeys(text.split(",")))


def as_list(value: Any) -> list[Any]:
    value = unpack(value)
    return value if type(value) is list else [value]


def _text(value: Any) -> str | None:
    return value if type(value) is str else None


def _phrase(value: Any) -> str | None:
    return value if type(value) is str and value.strip() else None


def _label(value: Any) -> str | None:
    return label if type(value) is str and (label := value.strip()) not in _NOTHING else None


def _segment(value: Any) -> str | None:
    return label if (label := _label(value)) not in (".", "..") else None


def _number(value: Any) -> float | None:
    if type(value) is str and (match := _NUMBER.fullmatch(value.strip())):
        value = float(value) if match[1] else int(value)
    if type(value) is float and math.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if type(value) is int else None


def _integer(value: Any) -> int | None:
    number = value if type(value) is int else _number(value)
    return number if type(number) is int else None


def _boolean(value: Any) -> bool | None:
    if type(value) is str:
        return {"true": True, "false": False}.get(value.strip().lower())
    return value if type(value) is bool else None


def _domain(value: Any) -> str | None:
    if type(value) is not str or len(value) > 253:
        return None
    name = value.strip().lower()
    if not name.isascii():
        name = ada_url.idna_to_ascii(name).decode()
    return name if _is_domain(name) else None


def _url(value: Any) -> str | None:
    return urls.canonical(value) if _label(value) else None


def _date(value: Any) -> str | None:
    try:
        return date.fromisoformat(value.strip()).isoformat()
    except (AttributeError, ValueError):
        return None


def _object(value: Any) -> dict[str, Any] | None:
    value = unpack(value)
    return value if type(value) is dict else None


def _text_map(value: Any) -> dict[str, Any] | None:
    value = _object(value)
    return (
        value if value is not None and all(type(each) is str for each in value.values()) else None
    )


def _tagged(value: Any) -> dict[str, Any] | None:
    if type(value) is str and "{" not in value:
        return {"type": name} if (name := _label(value)) else None
    value = _object(value)
    return value if value and type(value.get("type")) is str else None


def _text_that_is(noun: str, read: Callable[[Any], Any], **more: bool) -> Kind:
    """A kind of text whose format a tool's schema describes in words."""
    return Kind(noun, {"type": "string", "format": noun}, read, **more)


TEXT: Final = Kind("text", {"type": "string"}, _text, is_free=True)
LABEL: Final = Kind("text", {"type": "string"}, _label)  # a name, a place or a selector
# A choice, or a name such as cs.LG.
CODE: Final = Kind("text", {"type": "string"}, _label, splits=True)
PHRASE: Final = _text_that_is("text that is not blank", _phrase, is_free=True)
SEGMENT: Final = _text_that_is("an id other than . or ..", _segment)
DOMAIN: Final = _text_that_is("a bare domain such as example.com", _domain, splits=True)
URL: Final = _text_that_is("a URL such as https://example.com/page", _url)
DATE: Final = _text_that_is("a date as YYYY-MM-DD", _date)
INTEGER: Final = Kind("a whole number", {"type": "integer"}, _integer)
NUMBER: Final = Kind("a number", {"type": "number"}, _number)
BOOLEAN: Final = Kind("true or false", {"type": "boolean"}, _boolean)
OBJECT: Final = Kind("an object", {"type": "object"}, _object)
# This is the only kind of object whose contents are not checked.
JSON_SCHEMA: Final = Kind("a JSON Schema", {"type": "object"}, _object)
TEXT_MAP: Final = Kind("an object of texts", {"type": "object"}, _text_map)
# A choice that may be written "web" or {"type": "web"}.
TAGGED: Final = Kind("a name", {"type": "string"}, _tagged, splits=True)
