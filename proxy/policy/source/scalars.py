"""The kinds of value in a policy file. Each error says what would be accepted."""

import ipaddress
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import ada_url
from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationInfo,
)
from pydantic_core import core_schema

from proxy.address import Address, Network
from proxy.credentials import is_header_safe
from proxy.errors import listing, suggestion
from proxy.firecrawl.page_options import MAX_PDF_PAGES
from proxy.policy.rules.regex import Regex
from proxy.policy.rules.screens.catalogue import DETECTORS
from proxy.policy.source import lists
from proxy.policy.source.context import Context
from proxy.policy.source.document import KEY_SIZE, Map, Node, Scalar, Seq, as_json
from proxy.policy.source.name import checked_name
from proxy.policy.syntax import COUNT, COUNT_PATTERN, SIZE, Syntax, count
from proxy.policy.units import Figure, duration, memory

TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
MAX_VALUE = 100_000  # the size of one value that is walked whole, aliases written out

_SHORT_PERIODS = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day"}


def _version(text: str) -> int:
    if text != "1":
        raise ValueError("is unknown; write version: 1")
    return 1


def _flag(text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise ValueError("is neither true nor false; write one of those")
    return TRUTHS[text.lower()]


def _pdf_pages(text: str) -> int | str:
    if text.lower() == "any":
        return "any"
    if not re.fullmatch(COUNT_PATTERN, text) or not 1 <= count(text) <= MAX_PDF_PAGES:
        raise ValueError(f"is not a number of pages; write 1 to {MAX_PDF_PAGES}, or any")
    return count(text)


def _figure(text: str) -> Figure:
    match = re.fullmatch(rf"({COUNT_PATTERN})(?:(?: ?/ ?| per )([a-z]+))?", text.lower())
    if not match:
        raise ValueError("is not a figure; write it like 60/minute, 50000/month or 8")
    period = match[2] and _SHORT_PERIODS.get(match[2], match[2].removesuffix("s"))
    return Figure(count(match[1]), period)


def moment(text: str) -> float:
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("is not a date; write 2030-06-30 or 2030-06-30T12:00:00Z") from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def digest(text: str) -> bytes:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ValueError("is not a SHA-256 digest; give the 64 hex digits from `firescreen key`")
    return bytes.fromhex(text)


def _network(text: str) -> Network:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError("is not a network; write it like 10.0.0.0/8 or 127.0.0.1") from None


def _scope(text: str) -> str:
    if not re.fullmatch(r"[!#-\[\]-~]+", text):
        raise ValueError("is not one scope; list each on its own, with no spaces or quotes")
    return text


def _url(text: str) -> str:
    if not re.match(r"https?://[^/\s]\S*$", text, re.IGNORECASE) or not ada_url.check_url(text):
        raise ValueError("is not a URL; write it like https://host or http://host:3002")
    return text


def _exact_url(text: str) -> str:
    if "@" in urlsplit(_url(text)).netloc:
        raise ValueError("holds a user name; give a URL without one")
    return text


def _base_url(text: str) -> str:
    if re.search("[?#]", _exact_url(text)):
        raise ValueError("has a query or a fragment; end it after the path")
    return ada_url.normalize_url(text).rstrip("/")


def _origin(text: str) -> str:
    """Extensions and desktop apps have schemes of their own, such as tauri://localhost."""
    origin = text.lower().rstrip("/")
    if origin.startswith(("http:", "https:")):
        origin = _base_url(text)  # as a browser sends it: in ASCII, and with no default port
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://([a-z0-9._~-]+|\[[0-9a-f:.]+\])(:[0-9]+)?", origin):
        problem = "has a path" if "/" in origin.partition("://")[2] else "is not an origin"
        advice = "write scheme://host with no wildcard, like https://app.example.com"
        raise ValueError(f"{problem}; {advice}")
    return origin


def _redis_url(text: str) -> str:
    if not re.match(r"(rediss?(\+sentinel)?|unix)://.", text):
        forms = "redis://HOST:PORT, rediss://…, unix://PATH or redis+sentinel://HOST:PORT/NAME"
        raise ValueError(f"is not a Redis URL; write {forms}")
    return text


def _secret(text: str) -> str:
    if not is_header_safe(text):
        raise ValueError("cannot go in a header; use printable ASCII on one line")
    return text


def _bounded(node: Node) -> Node:
    if node.size > MAX_VALUE:
        raise ValueError(
            f"is too large; the limit is {MAX_VALUE // KEY_SIZE:,} keys or {MAX_VALUE:,} items"
        )
    return node


@dataclass(frozen=True, eq=False)
class _Kind:
    """How a node is read, and its JSON Schema. A `PlainValidator` would slow every start."""

    read: Callable[[Any, ValidationInfo], Any]
    schema: dict[str, Any]

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(self.read)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return deepcopy(self.schema)


def _scalar(parse: Callable[[str], Any], *types: str, strip: bool = True) -> _Kind:
    def read(node: Node, _: ValidationInfo) -> Any:
        if not isinstance(node, Scalar):
            shape = "list" if isinstance(node, Seq) else "mapping"
            raise ValueError(f"is a {shape}; give one value, in quotes if it starts with [ or {{")
        return parse(node.strip() if strip else str(node))

    return _Kind(read, {"type": [*types] or "string"})


def _resolve(node: Node, info: ValidationInfo, stand_in: str) -> str:
    """Offline, an unset value gets a stand-in that names its source, so `diff` can compare it."""
    if (text := context_of(info).resolve(node)) is not None:
        return text
    return stand_in.format(re.sub("[^a-z0-9]+", "-", str(as_json(node)).lower()).strip("-"))


def _sourced(parse: Callable[[str], Any], stand_in: str, *types: str) -> _Kind:
    """A value that may be `{env:}` or `{file:}`."""
    keys = {"env": {"type": "string"}, "default": {}, "file": {"type": "string"}}
    schema = {
        "type": ["string", "object", *types],
        "properties": keys,
        "additionalProperties": False,
    }
    return _Kind(lambda node, info: parse(_resolve(node, info, stand_in)), schema)


def _upstream_key(node: Node, info: ValidationInfo) -> str | Path:
    """A key file is read while serving, so that it can change."""
    if isinstance(node, Map) and node.keys() == {"file"} and isinstance(node["file"], Scalar):
        return context_of(info).path(str(node["file"]))
    return _secret(_resolve(node, info, "<{}>"))


def _file(node: Node, info: ValidationInfo) -> Path:
    if not isinstance(node, Scalar) or not node.isprintable():
        raise ValueError("is not a path; give a file's name, relative to the policy")
    return context_of(info).path(str(node))


def context_of(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context)
    return info.context


def choice(*words: str) -> _Kind:
    def parse(text: str) -> str:
        for word in words:
            if word.lower() == text.lower():
                return word
        raise ValueError(f"is unknown{suggestion(text, words)}; use one of {listing(words)}")

    return _Kind(_scalar(parse).read, {"enum": [*words]})


class Several:
    """One value may stand for a list of one."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda node: node if isinstance(node, Seq) else [node], handler(source)
        )

    def __get_pydantic_json_schema__(
        self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        item = handler(schema)["items"]
        return {"anyOf": [item, {"items": item, "type": "array"}]}


def written_as(syntax: Syntax | None) -> Any:
    """The type of a rule's setting."""
    if syntax is None:
        return Value

    def read_item(node: Node, info: ValidationInfo) -> Any:
        return lists.read_item(node, context_of(info), syntax.parse, syntax.files == "published")

    plain = _scalar(syntax.parse, *syntax.types, strip=not syntax.keeps_spaces)
    one: Any = Annotated[Any, _Kind(read_item, lists.SCHEMA) if syntax.files else plain]
    if syntax.collect is None:
        return one
    return Annotated[frozenset[one], Several(), AfterValidator(syntax.collect)]


Name = Annotated[str, _scalar(checked_name, "string", "number", "boolean")]
Version = Annotated[int, _scalar(_version, "integer")]
Flag = Annotated[bool, _scalar(_flag, "boolean")]
Count = Annotated[int, _scalar(COUNT.parse, *COUNT.types)]
Size = Annotated[int, _scalar(SIZE.parse, *SIZE.types)]
PdfPages = Annotated[int | Literal["any"], _scalar(_pdf_pages, "integer", "string")]
Duration = Annotated[float, _scalar(duration)]
Memory = Annotated[int, _scalar(memory)]
Amount = Annotated[Figure, _scalar(_figure, "string", "integer")]
Moment = Annotated[float, _scalar(moment)]
Pattern = Annotated[Regex, _scalar(Regex, strip=False)]
Prose = Annotated[str, _scalar(str)]
File = Annotated[Path, _Kind(_file, {"type": "string"})]
Value = Annotated[Any, _Kind(lambda node, _: _bounded(node), {})]
Bounded = BeforeValidator(_bounded)

Switch = Annotated[bool, _sourced(_flag, "true", "boolean")]
_SECRET = _sourced(_secret, "<{}>")
Secret = Annotated[str, _SECRET]
UpstreamKey = Annotated[str | Path, _Kind(_upstream_key, _SECRET.schema)]
Listener = Annotated[Address, _sourced(Address.parse, "localhost:0")]
BaseUrl = Annotated[str, _sourced(_base_url, "https://{}.invalid")]
ExactUrl = Annotated[str, _sourced(_exact_url, "https://{}.invalid")]
RedisUrl = Annotated[str, _sourced(_redis_url, "redis://{}.invalid")]

_Digest = Annotated[bytes, _scalar(digest)]
_Origin = Annotated[str, _sourced(_origin, "https://{}.invalid")]
_Network = Annotated[Network, _sourced(_network, "127.0.0.1")]
_Scope = Annotated[str, _scalar(_scope)]
_Detector = Annotated[str, choice(*DETECTORS)]
_Url = Annotated[str, _scalar(_url)]

Names = Annotated[tuple[Name, ...], Several()]
Digests = Annotated[tuple[_Digest, ...], Several()]
Origins = Annotated[frozenset[_Origin], Several()]
Networks = Annotated[tuple[_Network, ...], Several()]
Scopes = Annotated[tuple[_Scope, ...], Several()]
Detectors = Annotated[tuple[_Detector, ...], Several()]
Urls = Annotated[tuple[_Url, ...], Several()]
Audiences = Annotated[tuple[Secret, ...], Several()]
