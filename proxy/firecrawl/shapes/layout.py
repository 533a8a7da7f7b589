"""Results as they are sent, and how equal calls share them."""

from collections.abc import Callable, Iterable
from typing import Final, final

from proxy import jsontext
from proxy.jsontext import Text

LEAST_SHARED: Final = 64 << 10  # A smaller reply is laid out afresh for each call.


@final
class Layout:
    """The result of a tool call, as JSON. For a REST reply, only `body` is used."""

    __slots__ = ("body", "text")

    def __init__(self, text: list[bytes], body: bytes) -> None:
        self.text = text  # the inside of a JSON string, in pieces
        self.body = body  # the structured content: an object, or empty if there is only text


def as_json(value: object) -> Layout:
    """Indented, as Firecrawl's own tools give it."""
    compact = jsontext.encode(value)
    return Layout(jsontext.escape(jsontext.indent(value, compact)), compact)


def as_prose(texts: Iterable[Text], structured: object = None) -> Layout:
    body = b"" if structured is None else jsontext.encode(structured)
    return Layout([jsontext.join_escaped(texts)], body)


@final
class Layouts:
    """The layouts of a reply that many calls share. Each is made once, for all of those calls."""

    __slots__ = ("_made", "may_grow")

    def __init__(self) -> None:
        self._made: dict[tuple[bytes, object], Layout] = {}
        # A cache that keeps the reply sets this, to count each layout's bytes or to refuse them.
        self.may_grow: Callable[[int], bool] | None = None

    def get(self, key: tuple[bytes, object], reply: bytes, make: Callable[[], Layout]) -> Layout:
        """`key` is all that the layout depends on, beside the reply."""
        if (layout := self._made.get(key)) is not None:
            return layout
        layout = make()
        size = len(key[0]) + sum(map(len, layout.text))
        if layout.body is not reply:
            layout.body = bytes(memoryview(layout.body))  # without the encoder's unused room
            size += len(layout.body)
        if self.may_grow is None or self.may_grow(size):
            self._made[key] = layout
        return layout
