"""The request that goes to Firecrawl, built from checked values alone."""

from functools import lru_cache
from typing import Final
from urllib.parse import quote_from_bytes

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Dialect, Operation, Signature


def complete(operation: Operation, values: Values, dialect: Dialect) -> Values:
    """Everything that one upstream is sent."""
    sent = values.copy()
    operation.spell(sent, dialect)
    if "origin" not in sent:
        sent["origin"] = "firescreen"
    if dialect.omit:
        omit(operation, sent, dialect)
    return sent


def omit(operation: Operation, sent: Values, dialect: Dialect) -> None:
    for name in dialect.omit & operation.omissible:
        sent.pop(name, None)


def encode(signature: Signature, sent: Values, api: str) -> tuple[str, bytes]:
    """The target and the body."""
    path = signature.operation.apis[api].path
    if signature.method == "POST":
        return path, jsontext.encode_plain(sent)
    if "id" in sent:
        path = path.replace("{id}", _quote(sent["id"]))
    pairs = [
        f"{_quote_name(name)}={_quote(item)}"
        for name, value in sent.items()
        for item in (value if type(value) is list else [value])
        if name != "id"
    ]
    return f"{path}?{'&'.join(pairs)}" if pairs else path, b""


def _quote(value: object) -> str:
    return quote_from_bytes(value.encode() if type(value) is str else jsontext.encode(value), b"")


_quote_name: Final = lru_cache(_quote)
