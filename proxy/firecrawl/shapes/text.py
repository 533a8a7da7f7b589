"""Pieces of the text layouts. A reply's values may be of any type, so each one checks."""

from typing import Final

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.jsontext import Text

NOTHING: Final = "(no results)"


def text(holder: Values, *keys: str) -> str:
    """The first of `keys` that holds text."""
    for key in keys:
        if (value := holder.get(key)) and type(value) is str:
            return value
    return ""


def long_text(page: Values, key: str) -> Text:
    """`text`, for one that an outline may have set aside."""
    value = page.get(key)
    return value if jsontext.is_text(value) else ""


def indented(value: object) -> str:
    return jsontext.indent(value, jsontext.encode(value)).decode()


def one_line(value: str) -> str:
    """Without line breaks, with which a page's own text could pass for another hit."""
    return value if value.isprintable() else " ".join(value.split())


def labelled(label: str, value: str) -> str:
    return f"{label}: {one_line(value)}" if value else ""


def warning_line(page: Values) -> str:
    return labelled("Warning", text(page, "warning"))


def lines(*each: str) -> str:
    return "\n".join(filter(None, each))
