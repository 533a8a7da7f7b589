"""JSON-RPC envelopes, and the checks that MCP's two eras make on them."""

import base64
from typing import Any, Final, final

from proxy import jsontext
from proxy.errors import Refusal
from proxy.wire.messages import Response

MODERN: Final = "2026-07-28"  # each request describes itself
BATCHING: Final = "2025-03-26"  # the one revision with batches
# In these revisions, a session opens with `initialize`.
LEGACY: Final = ("2025-11-25", "2025-06-18", BATCHING, "2024-11-05")
VERSIONS: Final = (MODERN, *LEGACY)

META: Final = "io.modelcontextprotocol/"
VERSION_KEY: Final = META + "protocolVersion"
CAPABILITIES_KEY: Final = META + "clientCapabilities"

PARSE_ERROR: Final = -32700
INVALID_REQUEST: Final = -32600
METHOD_NOT_FOUND: Final = -32601
INVALID_PARAMS: Final = -32602
HEADER_MISMATCH: Final = -32020
UNSUPPORTED_VERSION: Final = -32022

_MOST_JOINED: Final = 32 << 10  # Up to here, joining pieces is cheaper than sending each.

Headers = dict[bytes, bytes]
Pieces = list[bytes | memoryview]
Result = Pieces  # the members of an object, as JSON, without its braces


class RpcError(Refusal):
    """The audit line has the status of its `code`, whichever HTTP status MCP asks for."""

    def __init__(
        self,
        number: int,
        message: str,
        http_status: int = 400,
        *,
        code: str = "BAD_REQUEST",
        rule: str = "mcp",
        data: Any = None,
    ) -> None:
        super().__init__(code, message, rule=rule)
        self.number = number
        self.http_status = http_status
        self.data = data


@final
class Message:
    __slots__ = ("id", "is_modern", "method", "params")

    def __init__(
        self, id_: int | str, method: str, params: dict[str, Any], is_modern: bool
    ) -> None:
        self.id = id_
        self.method = method
        self.params = params
        self.is_modern = is_modern


def id_of(message: Any) -> int | str | None:
    found = message.get("id") if type(message) is dict else None
    return found if type(found) in (int, str) else None


def wants_answer(message: dict[str, Any]) -> bool:
    """A notification does not, and nor does a client's own response."""
    if "method" in message:
        return "id" in message
    return "result" not in message and "error" not in message


def modern_version(message: dict[str, Any]) -> Any:
    params = message.get("params")
    meta = params.get("_meta") if type(params) is dict else None
    return meta.get(VERSION_KEY) if type(meta) is dict else None


def read(message: Any, headers: Headers) -> Message | None:
    """A request, or None for a message that gets no answer."""
    if type(message) is not dict or message.get("jsonrpc") != "2.0":
        raise RpcError(INVALID_REQUEST, 'Send one JSON-RPC message, with "jsonrpc": "2.0"')
    if not wants_answer(message):
        return None
    method, params, id_ = message.get("method"), message.get("params"), id_of(message)
    if type(method) is not str or not (params is None or type(params) is dict):
        raise RpcError(INVALID_REQUEST, "method must be text, and params an object")
    if id_ is None:
        raise RpcError(INVALID_REQUEST, "id must be text or a whole number")
    declared = _header(headers, b"mcp-protocol-version")
    # No version is agreed before `initialize`, so its header is only the client's wish.
    is_modern = modern_version(message) is not None or (
        declared is not None and declared not in LEGACY and method != "initialize"
    )
    if is_modern:
        _check_modern(method, params or {}, headers, declared)
    return Message(id_, method, params or {}, is_modern)


def _check_modern(
    method: str, params: dict[str, Any], headers: Headers, declared: str | None
) -> None:
    meta = params.get("_meta")
    meta = meta if type(meta) is dict else {}
    version = meta.get(VERSION_KEY)
    if version is None and declared != MODERN:
        raise _unsupported(str(declared))
    if type(version) is not str or type(meta.get(CAPABILITIES_KEY)) is not dict:
        message = f"params._meta needs {VERSION_KEY} and {CAPABILITIES_KEY}"
        raise RpcError(INVALID_PARAMS, message)
    if declared != version:
        raise _mismatch("MCP-Protocol-Version")
    if _header(headers, b"mcp-method") != method:
        raise _mismatch("Mcp-Method")
    name = params.get("name")
    if method == "tools/call" and type(name) is str and _header(headers, b"mcp-name") != name:
        raise _mismatch("Mcp-Name")
    if version != MODERN:
        raise _unsupported(version)


def _header(headers: Headers, name: bytes) -> str | None:
    value = headers.get(name)
    if value is None:
        return None
    if name == b"mcp-name" and value.startswith(b"=?base64?") and value.endswith(b"?="):
        try:
            value = base64.b64decode(value[9:-2], validate=True)
        except ValueError:
            return None
    return value.decode(errors="replace")


def _mismatch(header: str) -> RpcError:
    return RpcError(HEADER_MISMATCH, f"The {header} header must repeat what the body says")


def _unsupported(version: str) -> RpcError:
    data = {"supported": VERSIONS, "requested": version}
    return RpcError(UNSUPPORTED_VERSION, "This protocol version is not supported", data=data)


def members(value: dict[str, Any]) -> Result:
    return [jsontext.encode(value)[1:-1]]


def answer(id_: int | str, result: Result) -> Response:
    return respond([b'{"jsonrpc":"2.0","id":%b,"result":{' % jsontext.encode(id_), *result, b"}}"])


def respond(pieces: Pieces) -> Response:
    if sum(map(len, pieces)) <= _MOST_JOINED:
        return Response(200, b"".join(pieces))
    response = Response(200)
    response.pieces = pieces
    return response


def error(id_: int | str | None, refusal: Refusal) -> bytes:
    """A refusal from outside MCP takes its HTTP status as its code, clear of the reserved range."""
    if isinstance(refusal, RpcError):
        number, data = refusal.number, refusal.data
    else:
        number = PARSE_ERROR if refusal.code == "INVALID_JSON" else refusal.status
        data = {"code": refusal.code}
    body = {"code": number, "message": str(refusal)} | ({"data": data} if data else {})
    return jsontext.encode({"jsonrpc": "2.0", "id": id_, "error": body})


def refuse(refusal: Refusal) -> Response:
    """Clients show the message of a failed request only if it comes as a JSON-RPC error."""
    return Response(refusal.status, error(None, refusal), refusal.headers)
