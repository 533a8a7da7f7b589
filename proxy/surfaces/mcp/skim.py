"""Reading which tools a large body calls, without building its arguments.

It stays interpreted, since msgspec reads these classes' annotations.
"""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec


class _Unread(TypedDict):
    """An object, all of whose keys are skipped."""


_Meta = TypedDict(
    "_Meta",
    {
        "io.modelcontextprotocol/protocolVersion": str,
        "io.modelcontextprotocol/clientCapabilities": _Unread,
        "traceparent": str,
    },
    total=False,
)


class _Params(TypedDict):
    name: str
    _meta: NotRequired[_Meta]


class _ToolCall(TypedDict):
    jsonrpc: str
    id: int | str
    method: Literal["tools/call"]
    params: _Params


_decode = msgspec.json.Decoder(_ToolCall | list[_ToolCall]).decode


def tool_calls(body: bytes) -> Any:
    """The message or the batch, less its arguments. None unless it holds tool calls alone."""
    try:
        return _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
