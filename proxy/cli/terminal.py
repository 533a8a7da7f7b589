"""Output that has colour in a terminal and is plain in a pipe. Text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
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
        line, encoding = "".join(map(self._paint, pieces)).rstrip(), self._stream.encoding
        print(line.encode(encoding, "backslashreplace").decode(encoding), file=self._stream)

    def table(self, rows: Sequence[Sequence[Piece]], indent: str = "") -> None:
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            gaps = (
                " " * (width - _width(cell) + 2) for cell, width in zip(row, widths, strict=True)
            )
            self.say(indent, *(piece for pair in zip(row, gaps, strict=True) for piece in pair))

    def warn(self, warnings: Iterable[Problem]) -> None:
        for place, message in warnings:
            self.say(f"{place}: ", ("warning: ", "yellow"), message)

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


def _width(piece: Piece) -> int:
    return cell_len(_text(piece))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
