"""The methods of a tools-only MCP server."""

from collections.abc import Callable
from contextlib import suppress
from itertools import starmap
from time import monotonic
from typing import Any, Final, final

from proxy import __version__, jsontext
from proxy.errors import Refusal, listing
from proxy.firecrawl.catalogue import RETIRED_TOOL, SUCCESSOR
from proxy.firecrawl.kinds import OBJECT
from proxy.firecrawl.shapes.shape import Results
from proxy.gateway.call import Call
from proxy.gateway.gateway import Gateway
from proxy.gateway.room import HUGE_BODY, LARGE_BODY
from proxy.limits.full import Full
from proxy.policy.model import Endpoint, Route
from proxy.surfaces import rest
from proxy.surfaces.mcp import job_tools, jsonrpc, skim, tools
from proxy.surfaces.mcp.jsonrpc import Message, Result, RpcError
from proxy.telemetry.entry import Entry
from proxy.wire.eager import in_step
from proxy.wire.messages import Request, Response

MAX_BATCH: Final = 20
MAX_BATCH_BYTES: Final = 8 << 20  # of answers, after which a batch's further calls are not made
# The largest reply that becomes a result. No model reads as much, and it takes 8 times the memory.
MAX_RESULT: Final = 24 << 20

_SERVER: Final = {"name": "firescreen", "version": __version__}
_CAPABILITIES: Final[dict[str, Any]] = {"tools": {}}
_MODERN_RESULT: Final = [
    b",",
    *jsonrpc.members({"resultType": "complete", "_meta": {jsonrpc.META + "serverInfo": _SERVER}}),
]
# The list of tools differs by caller, and a reload can change it, so it is cached only briefly.
_CACHE_HINTS: Final = {"ttlMs": 60_000, "cacheScope": "private"}

Finish = Callable[[Request, Entry, Call], None]
FullRates = dict[str, Full]  # by tool. Where there are any, the message has lost its arguments.
_NOT_OVER: Final[tuple[Any, FullRates]] = (None, {})


@final
class McpServer:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._jobs = job_tools.JobTools(gateway)

    async def serve(self, call: Call, route: Route, finish: Finish) -> Response:
        """`finish` is passed each time, since storing it would keep a replaced policy in memory."""
        rest.check_method(call.request, ("POST",))
        body = call.request.body
        message, full = await self._over_rates(call, route) if len(body) > HUGE_BODY else _NOT_OVER
        if message is None:
            if len(body) > LARGE_BODY:
                await self._gateway.room.for_body(call)
            message = jsontext.decode(body)
        if type(message) is list:
            return await self._batch(call, route, message, full, finish)
        return await self._answer(call, route, message, full, 0)

    async def _over_rates(self, call: Call, route: Route) -> tuple[Any, FullRates]:
        """A skimmed message, if each of its calls is over a rate, and so needs no arguments.

        Tools have rates of their own, and a client needs its id in the answer, so only the body
        can say how to refuse it.
        """
        await self._gateway.room.to_skim(call)
        message, visible = skim.tool_calls(call.request.body), tools.visible(route, call.caller)
        if message is None:
            return _NOT_OVER
        calls = message if type(message) is list else [message]
        full: FullRates = {}
        for name in {each["params"]["name"] for each in calls}:
            with suppress(Refusal):  # The store is away, which the call will find for itself.
                if name in visible and (
                    found := await self._gateway.full_rates(call, visible[name])
                ):
                    full[name] = found
            if name not in full:
                return _NOT_OVER
        return message, full

    async def _batch(
        self, call: Call, route: Route, messages: list[Any], full: FullRates, finish: Finish
    ) -> Response:
        """Each message is audited as a call of its own."""
        batching = jsonrpc.BATCHING.encode()
        is_modern = any(type(each) is dict and jsonrpc.modern_version(each) for each in messages)
        if is_modern or call.request.headers.get(b"mcp-protocol-version", batching) != batching:
            raise RpcError(jsonrpc.INVALID_REQUEST, "This protocol version has no batches")
        if not 0 < len(messages) <= MAX_BATCH:
            raise RpcError(jsonrpc.INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} messages")
        answers: list[Response] = []
        for message in messages[:-1]:
            began, part = monotonic(), call.sibling()
            part.is_follow_up, call.is_follow_up = call.is_follow_up, True
            answers.append(await self._answer(part, route, message, full, _size_of(answers)))
            part.entry.duration_us = int((monotonic() - began) * 1e6)
            finish(part.request, part.entry, part)
        answers.append(await self._answer(call, route, messages[-1], full, _size_of(answers)))
        return _as_one(answers)

    async def _answer(
        self, call: Call, route: Route, raw: Any, full: FullRates, earlier: int
    ) -> Response:
        """`earlier` is the size of the answers that its batch holds so far."""
        await in_step()
        call.message = raw
        try:
            if type(raw) is dict and type(method := raw.get("method")) is str:
                is_call = method == "tools/call"
                call.entry.method = method if is_call else route.shown(method, call.caller.team)
            message = jsonrpc.read(raw, call.request.headers)
            if message is None:
                call.entry.status = 202
                return Response(202)
            if earlier > MAX_BATCH_BYTES:
                text = "The batch's answers are too large already; send this message alone"
                raise RpcError(jsonrpc.INVALID_REQUEST, text, 200, code="TOO_LARGE", rule="memory")
            if message.method == "tools/call":
                result = await self._call_tool(call, route, message.params, full)
            else:
                result = jsonrpc.members(_describe(call, route, message))
        except RpcError as error:
            if error.number == jsonrpc.UNSUPPORTED_VERSION:
                error.data["requested"] = route.shown(error.data["requested"], call.caller.team)
            call.entry.refuse(error)
            return Response(error.http_status, jsonrpc.error(jsonrpc.id_of(raw), error))
        if message.is_modern:
            result += _MODERN_RESULT
        return jsonrpc.answer(message.id, result)

    async def _call_tool(
        self, call: Call, route: Route, params: dict[str, Any], full: FullRates
    ) -> Result:
        name, given = params.get("name"), params.get("arguments")
        if name == RETIRED_TOOL and SUCCESSOR in tools.visible(route, call.caller):
            call.entry.tool = RETIRED_TOOL
            call.entry.refuse(Refusal("NOT_FOUND", "The tool is deprecated", rule="tools"))
            return tools.deprecated()
        endpoint = route.tools.get(name) if type(name) is str else None
        starters = [] if endpoint else _starters(call, route, name)
        call.entry.tool = name
        if (arguments := {} if given is None else OBJECT.read(given)) is None:
            raise RpcError(jsonrpc.INVALID_PARAMS, "arguments must be an object", 200)
        try:
            if endpoint is None:
                return await self._jobs.answer(call, str(name), starters, arguments)
            if full:
                call.applicant.claims = full[str(name)].claims
                raise full[str(name)].refusal()
            operation = endpoint.operation
            if operation.job is not None:
                return await self._jobs.start(call, endpoint, operation.job, arguments)
            results = await self._gateway.run(call, endpoint, arguments)
            if len(results.reply.body) > MAX_RESULT:
                _check_size(results)
            return tools.result(
                call, operation.shape.for_tool(results, call.values, endpoint.reply)
            )
        except Refusal as refusal:
            call.entry.refuse(refusal)
            return tools.failure(refusal)


def _size_of(answers: list[Response]) -> int:
    return sum(each.size for each in answers)


def _as_one(answers: list[Response]) -> Response:
    pieces: jsonrpc.Pieces = []
    for each in answers:
        if each.size:
            pieces += [b"," if pieces else b"[", each.body, *each.pieces]
    return jsonrpc.respond([*pieces, b"]"]) if pieces else Response(202)


def _check_size(results: Results) -> None:
    reply = results.reply
    kept = len(reply.body) * (1 - results.removed / max(1, reply.hits))
    if kept > MAX_RESULT and results.rewrite is None:
        message = f"The result is larger than {MAX_RESULT >> 20} MiB"
        raise Refusal("TOO_LARGE", message, rule="memory")


def _starters(call: Call, route: Route, name: Any) -> list[Endpoint]:
    """For a tool that the policy does not name: the job tools with which it comes."""
    companions = job_tools.companions(route, call.caller)
    if type(name) is not str or name not in companions:
        names = [*tools.visible(route, call.caller), *companions]
        text = f"Unknown tool; the tools are: {listing(names)}"
        raise RpcError(jsonrpc.INVALID_PARAMS, text, 200, code="NOT_FOUND", rule="tools")
    return companions[name]


def _describe(call: Call, route: Route, message: Message) -> dict[str, Any]:
    match message.method, message.is_modern:
        case "tools/list", is_modern:
            if message.params.get("cursor"):
                raise RpcError(jsonrpc.INVALID_PARAMS, "The list has one page; send no cursor", 200)
            visible = tools.visible(route, call.caller).values()
            listed = [tools.describe(each, call.caller) for each in visible]
            listed += starmap(job_tools.describe, job_tools.companions(route, call.caller).items())
            return {"tools": listed, **(_CACHE_HINTS if is_modern else {})}
        case "server/discover", True:
            return {
                "supportedVersions": jsonrpc.VERSIONS,
                "capabilities": _CAPABILITIES,
                **_CACHE_HINTS,
            }
        case "initialize", False:
            asked = message.params.get("protocolVersion")
            version = asked if asked in jsonrpc.LEGACY else jsonrpc.LEGACY[0]
            return {
                "protocolVersion": version,
                "capabilities": _CAPABILITIES,
                "serverInfo": _SERVER,
            }
        case "ping", False:
            return {}
    status = 404 if message.is_modern else 200  # a legacy client reads 404 as its session's end
    raise RpcError(jsonrpc.METHOD_NOT_FOUND, "Method not found", status, code="NOT_FOUND")
