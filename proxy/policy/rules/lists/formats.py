"""What the lines of a list file mean: our own format, and those in which block lists come."""

import io
import ipaddress
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from proxy.domains import normalise

# A regular expression holds the interpreter lock, so it is given little text at a time.
_CHUNK = 16_384
_LONGEST_LINE = 65_536
_FIRST_LINES = 5

# Nearly every line holds one name that is already in its normal form. These take such lines in
# bulk. Each matches every line once, and its groups are empty for a line that needs a closer look.
_NAME = r"((?=[a-z0-9])(?>(?:[a-z0-9_-]{1,40}+\.){1,5})[a-z]{2,24}+)"
_OWN = rf"(?:\*\.)?{_NAME}"
_HOSTS = rf"(?:0\.0\.0\.0|127\.0\.0\.1)[ \t]++(?!localhost\.){_NAME}"
_END = r"(?:[ \t]++(?:#.*)?)?\n"
_own_lines = re.compile(rf"{_OWN}{_END}|.*\n").findall
_published_lines = re.compile(
    rf"(?:{_HOSTS}|{_OWN}|\|\|{_NAME}\^|\*://(?:\*\.)?{_NAME}/\*){_END}|.*\n"
).findall

_without_comment = re.compile(r"(?:^!|(?:^|\s)#).*").sub
_whole_domain_rule = re.compile(r"\|\|([^/^]+)\^(?:\$important)?|\*://([^/]+)/\*").fullmatch


class Lines:
    """One pass over a file. Afterwards it knows which lines named no whole domain."""

    def __init__(self, content: bytes, is_published: bool) -> None:
        self._text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace")
        self._is_published = is_published
        self._number = 0  # of the last line of the chunks before this one
        self._is_adblock = self._in_front_matter = False
        self.unread = 0
        self.first_unread: list[int] = []

    def domains(self) -> Iterator[list[str]]:
        """The file's domains, a few hundred at a time."""
        while chunk := self._text.read(_CHUNK):
            chunk = (chunk + self._text.readline()).removesuffix("\n") + "\n"
            yield self._domains_in(chunk)
            self._number += chunk.count("\n")

    def _domains_in(self, chunk: str) -> list[str]:
        plain = (
            [*map("".join, _published_lines(chunk))] if self._is_published else _own_lines(chunk)
        )
        if all(plain) and not self._in_front_matter:
            return plain
        names = []
        for number, (name, line) in enumerate(
            zip(plain, chunk.split("\n"), strict=False), self._number + 1
        ):
            if self._in_front_matter:
                self._in_front_matter = line.rstrip() != "---"
            elif name:
                names.append(name)
            elif (found := self._read(line, number)) is not None:
                names += found
            else:
                self.unread += 1
                if len(self.first_unread) < _FIRST_LINES:
                    self.first_unread.append(number)
        return names

    def _read(self, line: str, number: int) -> list[str] | None:
        """None if it is a rule that names no whole domain."""
        # Files that were joined together have byte order marks in the middle.
        line = _without_comment("", line.removeprefix("\ufeff").strip()).rstrip()
        if not line:
            return []
        if len(line) > _LONGEST_LINE:
            return None
        if not self._is_published:
            return _own(line)
        if line == "---" and number == 1:
            self._in_front_matter = True
            return []
        if line.lower().startswith("[adblock"):
            self._is_adblock = True
            return []
        if rule := _whole_domain_rule(line):
            return _one(rule[1] or rule[2])
        if len(words := line.partition("#")[0].split()) > 1 and _is_address(words[0]):
            return _hosts(words[1:])
        # In an Adblock list, `.click.` and `ads.` are pieces of a URL, not top-level domains.
        if self._is_adblock and not (line[0].isalnum() and line[-1].isalnum()):
            return None
        return _own(line)


def _own(line: str) -> list[str] | None:
    """A line in our own format. It needs a dot, or a stray `link` would cover all of `.link`."""
    return _one(line) if "." in line.rstrip(".") else None


def _one(name: str) -> list[str] | None:
    if len(name.split()) == 1:  # A browser's parser would drop a tab, and so join two names.
        with suppress(ValueError):
            return [normalise(name)]
    return None


def _hosts(names: list[str]) -> list[str] | None:
    """A hosts file begins with the names of the machine itself, which are no sites."""
    sites = [name for name in names if "." in name.rstrip(".")]
    found = [_one(name) for name in sites if name not in ("localhost.localdomain", "0.0.0.0")]
    domains = [each[0] for each in found if each]
    return None if found and not domains else domains


def _is_address(word: str) -> bool:
    if word in ("0.0.0.0", "127.0.0.1", "0"):  # Some lists write 0 for 0.0.0.0, to save space.
        return True
    try:
        ipaddress.ip_address(word)
    except ValueError:
        return False
    return True
