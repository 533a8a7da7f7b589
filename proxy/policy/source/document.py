"""YAML as a tree that knows its lines.

Scalars stay text until a key says what they mean, so `no` can be Norway and `007` a name.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import yaml

from proxy.errors import shorten, suggestion
from proxy.policy.problems import Place, Problems

MAX_FILE = 4 << 20
MAX_DEPTH = 64
MAX_EXPANDED = 20_000_000  # the size of a file, once every alias is written out
# A key counts as this many items towards that size, since each key has rules to compile.
KEY_SIZE = 20

_TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} levels"
_NULLS = ("", "~", "null", "Null", "NULL")
_CURLY_QUOTES = tuple("\u201c\u201d\u201e\u2018\u2019")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?")


class Scalar(str):
    __slots__ = ("place", "quoted")

    place: Place
    quoted: bool
    size = depth = 1

    def __new__(cls, text: str, place: Place, quoted: bool = False) -> Self:
        scalar = str.__new__(cls, text)
        scalar.place, scalar.quoted = place, quoted
        return scalar


class Seq(list["Node"]):
    size = depth = 1

    def __init__(self, place: Place, *items: "Node") -> None:
        super().__init__(items)
        self.place = place

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where each text is first listed."""
        return {item: item.place for item in reversed(self) if isinstance(item, Scalar)}


class Map(dict[str, "Node"]):
    size = depth = 1

    def __init__(self, place: Place, **entries: "Node") -> None:
        super().__init__(entries)
        self.place = place
        self.places: dict[str, Place] = {}  # of the keys

    def at(self, key: str) -> Place:
        return self.places.get(key, self.place)


Node = Scalar | Seq | Map


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and not node.quoted and node in _NULLS


def as_json(node: Node) -> Any:
    """The meaning of a node for which no key gives one."""
    if isinstance(node, Map):
        return {str(key): as_json(value) for key, value in node.items()}
    if isinstance(node, Seq):
        return [as_json(item) for item in node]
    if not node.quoted and (number := _NUMBER.fullmatch(node)):
        return float(node) if number[2] else int(node)
    if not node.quoted and node.lower() in ("true", "false"):
        return node.lower() == "true"
    return None if is_null(node) else str(node)


class _Unreadable(Exception):
    """Arguments: the place, and why nothing after it can be read."""


def parse(text: bytes, file: str, problems: Problems) -> Node | None:
    """The file's one document, or None if it is too broken to go on with."""
    start = Place(file, 1)
    try:
        if len(text) > MAX_FILE:
            raise _Unreadable(start, f"the file is too large; the limit is {MAX_FILE >> 20} MiB")
        # The file is read event by event, so that a reload's thread lets the event loop run.
        events = iter(yaml.CSafeLoader(text).get_event, None)
        return _Builder(events, file, problems).document()
    except _Unreadable as error:
        problems.error(*error.args)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        began = error.context_mark.line + 1 if error.context_mark else line
        since = f" {error.context} from line {began}" if began != line else ""
        message = f"not YAML: {error.problem}{since}; {_advice(text, line)}"
        # The parser looks ahead, so it can meet a limit of its own before we meet ours.
        problems.error(Place(file, line), _TOO_DEEP if "nesting" in str(error.problem) else message)
    except yaml.reader.ReaderError as error:
        place = Place(file, text.count(b"\n", 0, error.position) + 1)
        problems.error(place, f"not text: {error.reason}; save the file as UTF-8")
    return None


def _advice(text: bytes, line: int) -> str:
    near = b"\n".join(text.splitlines()[max(0, line - 2) : line])
    if b"```" in near:
        return "remove the ``` lines that came with the copy"
    if b"\t" in near:
        return "indent with spaces, not tabs"
    if "\N{NO-BREAK SPACE}".encode() in near:
        return "replace the no-break spaces here with plain ones"
    return "check the indentation, and put text that holds any of :{}[]#*\\ in 'single quotes'"


class _Builder:
    def __init__(self, events: Iterator[Any], file: str, problems: Problems) -> None:
        self._events = events
        self._place = Place(file, 1)  # of the last node, which most nodes share
        self._problems = problems
        self._anchors: dict[str, Node] = {}
        self._aliased = 0  # the size of all aliases so far

    def document(self) -> Node:
        start = self._place
        starts = (each for each in self._events if isinstance(each, yaml.DocumentStartEvent))
        nodes = (self._node(next(self._events), 1) for _ in starts)
        documents = [node for node in nodes if not is_null(node)]
        if len(documents) > 1:
            raise _Unreadable(documents[1].place, "a second document; remove the --- above it")
        return documents[0] if documents else Map(start)

    def _node(self, event: Any, depth: int) -> Node:
        place = self._place
        if (line := event.start_mark.line + 1) != place.line:
            place = self._place = Place(place.file, line)
        node: Node
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), place)
        if event.tag and not event.tag.endswith((":str", ":int", ":bool", ":map", ":seq")):
            self._problems.error(place, "a tag means nothing here; quote text that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, place)
        else:
            node = self._collection(event, place, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, name: str, place: Place) -> Node:
        """An unknown name is not shown: it may be a secret that starts with a star."""
        if name not in self._anchors:
            advice = "define it above with &, or quote text that starts with *"
            hint = suggestion(name, self._anchors)
            raise _Unreadable(place, f"this alias names no anchor{hint}; {advice}")
        self._aliased += self._anchors[name].size
        if self._aliased > MAX_EXPANDED:
            limit = f"{MAX_EXPANDED // KEY_SIZE:,} keys or {MAX_EXPANDED:,} items"
            raise _Unreadable(place, f"aliases expand too far; the limit is {limit}")
        return self._anchors[name]

    def _scalar(self, event: Any, place: Place) -> Scalar:
        text = event.value
        if event.style in ("|", ">"):  # with its last line break, a pattern would find nothing
            text = text.rstrip("\n")
        elif not event.style and text.startswith(_CURLY_QUOTES):
            self._problems.error(place, "curly quotes do not quote; use straight ones")
            text = text.strip("".join(_CURLY_QUOTES))
        return Scalar(text, place, bool(event.style or (event.tag and event.tag.endswith(":str"))))

    def _collection(self, start: Any, place: Place, depth: int) -> Node:
        children: list[Node] = []
        size, below = 1, 0
        while depth <= MAX_DEPTH:
            if isinstance(event := next(self._events), yaml.CollectionEndEvent):
                break
            children.append(child := self._node(event, depth + 1))
            size += child.size
            if child.depth > below:
                below = child.depth
        if depth + below > MAX_DEPTH:
            raise _Unreadable(place, _TOO_DEEP)
        is_map = isinstance(start, yaml.MappingStartEvent)
        node = self._map(place, children) if is_map else Seq(place, *children)
        node.size = size + (KEY_SIZE * len(children) // 2 if is_map else 0)
        node.depth = 1 + below
        return node

    def _map(self, place: Place, children: list[Node]) -> Map:
        node = Map(place)
        merged: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                self._problems.error(key.place, "a key must be text; put it in quotes")
            elif key == "<<" and not key.quoted:
                merged += value if isinstance(value, Seq) else [value]
            elif key in node:
                first = node.at(key).line
                self._problems.error(key.place, f"{shorten(key)} is also on line {first}; keep one")
            else:
                node[key], node.places[key] = value, key.place
                if not isinstance(value, Scalar):  # a block is known by the line that names it
                    value.place = min(value.place, key.place)
        for source in merged:
            if not isinstance(source, Map):
                self._problems.error(source.place, "<< merges mappings only; give it a mapping")
                continue
            for name, value in source.items():
                if name not in node:
                    node[name], node.places[name] = value, source.at(name)
        return node
