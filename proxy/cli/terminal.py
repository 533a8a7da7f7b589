"""Output that has colour in a terminal and is plain in a pipe. Text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style

from proxy.policy.problems import Problem

Piece = str | tuple[str, str]  # text, or text and its style


class Terminal:
    def __init__(self, stream: TextIO = sys.stdout) -> None:
        console = Console(file=stream)
        self._stream = stream
        self._has_colour = console.color_system is not None and not console.no_color

    def say(self, *pieces: Piece) -> None:
        self._write("".join(map(self._paint, pieces)))

    def table(self, rows: Sequence[Sequence[Piece]], indent: str = "") -> None:
        columns = map(self._padded, zip(*rows, strict=True))
        for row in zip(*columns, strict=True):
            self._write(indent + "  ".join(row))

    def warn(self, warnings: Iterable[Problem]) -> None:
        for place, message in warnings:
            self.say(f"{place}: ", ("warning: ", "yellow"), message)

    def _padded(self, column: Sequence[Piece]) -> Iterator[str]:
        """A long column repeats its cells, so each is measured and painted once."""
        widths = {cell: cell_len(_text(cell)) for cell in set(column)}
        widest = max(widths.values())
        shown = {cell: self._paint(cell) + " " * (widest - widths[cell]) for cell in widths}
        return (shown[cell] for cell in column)

    def _write(self, line: str) -> None:
        encoding = self._stream.encoding
        self._stream.write(
            line.rstrip().encode(encoding, "backslashreplace").decode(encoding) + "\n"
        )

    def _paint(self, piece: Piece) -> str:
        text = _text(piece)
        is_styled = self._has_colour and isinstance(piece, tuple)
        return Style.parse(piece[1]).render(text) if is_styled else text


def _text(piece: Piece) -> str:
    """A caller chooses its own name, so a control character in it must not reach the terminal."""
    text = piece if isinstance(piece, str) else piece[0]
    if text.isprintable():
        return text
    # JSON's escapes, so that a request that is shown stays the same request.
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
