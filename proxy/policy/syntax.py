"""How a rule's settings are written. Each error says what would be accepted."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from proxy.firecrawl import kinds

COUNT_PATTERN = r"[0-9]{1,12}|[0-9]{1,3}(?:[,_][0-9]{3}){1,3}"


class Syntax(NamedTuple):
    parse: Callable[[str], Any]  # raises ValueError, with words that follow the setting's name
    types: tuple[str, ...] = ()  # JSON types for editors, if it is not a string
    collect: Callable[[Iterable[Any]], Any] | None = None  # makes the setting a list of these
    keeps_spaces: bool = False
    # Lets a list of domains name files: in our own format, or as block lists are published too.
    files: Literal["own", "published"] | None = None


class Setting(NamedTuple):
    """One key of a rule in a policy file."""

    key: str
    syntax: Syntax | None  # None for a list of the field's own values, which the compiler checks
    about: str | None = None  # what editors and the manual show
    default: Any = None


def count(text: str) -> int:
    if not re.fullmatch(COUNT_PATTERN, text):
        raise ValueError("is not a whole number; write one such as 10")
    return int(re.sub("[,_]", "", text))


def _size(text: str) -> int:
    if not (size := count(text)):
        raise ValueError("would allow nothing; write 1 or more")
    return size


def _number(text: str) -> Any:
    if (number := kinds.NUMBER.read(text)) is None:
        raise ValueError("is not a number; write one such as 10")
    return number


COUNT = Syntax(count, ("integer",))
SIZE = Syntax(_size, ("integer",))
NUMBER = Syntax(_number, ("number",))
