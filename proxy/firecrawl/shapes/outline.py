"""A reply with the long texts of its pages set aside, so that they are read only once.

Its `data` holds groups of pages, a list of pages, or one page. Any other reply has no outline.
"""

import re
from collections.abc import Callable
from typing import Any, Final, final

import msgspec
from msgspec import Raw
from pydantic_core import ValidationError

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import LONG_TEXTS, PLAIN_PAGES, RAW_PAGE, RAW_PAGES
from proxy.jsontext import Text, Utf8

# How `data` begins picks the decoder: with a list of objects, or with one page's first value.
# A wrong guess only means that there is no outline, or one that sets nothing aside.
_HEAD: Final = 4 << 10
_find_data: Final = re.compile(rb'"data":\s*((?:\{\s*"\w+":\s*)?\[\s*[{\]])?').search


@final
class Outline:
    __slots__ = ("_texts", "frame", "is_checked")

    def __init__(self, envelope: Values, is_checked: bool) -> None:
        self._texts: list[tuple[int, str, Text]] = []  # each with its page's position and its key
        for position, page in enumerate(_pages(envelope)):
            for key in LONG_TEXTS:
                if key in page and (text := _as_text(page[key])) is not None:
                    self._texts.append((position, key, text))
                    page[key] = None
        self.frame = jsontext.encode(envelope)  # the reply, with null for each of those texts
        self.is_checked = is_checked  # whether the whole reply was found to be UTF-8

    def envelope(self) -> Values:
        """A fresh copy of the whole reply. An empty text is always a `str`."""
        envelope = jsontext.decode_reply(self.frame)
        pages = _pages(envelope)
        for position, key, text in self._texts:
            pages[position][key] = text
        return envelope


Outliner = Callable[[bytes], Outline | None]


def with_json_texts(body: bytes) -> Outline | None:
    """For texts that will be cut, or sent as JSON."""
    if (data := _find_data(body, 0, _HEAD)) is None:
        return None
    try:
        return Outline((RAW_PAGES if data[1] else RAW_PAGE).decode(body), False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def with_plain_texts(body: bytes) -> Outline | None:
    """For texts that will be sent as plain text. They become the first keys of their page.

    Unlike msgspec, pydantic can give a JSON string as bytes.
    """
    try:
        return Outline(PLAIN_PAGES.validate_json(body), True)
    except ValidationError:
        return None


def _pages(envelope: Values) -> list[Any]:
    data = envelope.get("data")
    if type(data) is not dict:
        return data if type(data) is list else []
    if any(key in data and type(data[key]) is not list for key in LONG_TEXTS):
        return [data]
    return [page for group in data.values() if _are_pages(group) for page in group]


def _are_pages(group: object) -> bool:
    return type(group) is list and all(type(each) is dict for each in group)


def _as_text(value: object) -> Text | None:
    if isinstance(value, bytes):
        return Utf8(value) if value else ""
    if isinstance(value, Raw) and jsontext.is_string(value):
        return value if len(value) > len('""') else ""
    return None
