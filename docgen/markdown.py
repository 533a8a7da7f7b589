"""The little Markdown that the tables need."""

from collections.abc import Iterable, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [_row(headings), "|---" * len(headings) + "|", *map(_row, rows)]
    return "\n".join(lines)


def _row(cells: Sequence[object]) -> str:
    texts = (" ".join(str(cell).replace("|", r"\|").split()) for cell in cells)
    return f"| {' | '.join(texts)} |"


def code(*values: object) -> str:
    """Each value as YAML and JSON spell it, with commas between them."""
    return ", ".join(f"`{str(each).lower() if type(each) is bool else each}`" for each in values)
