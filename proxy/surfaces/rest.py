"""Firecrawl's REST API."""

from proxy import jsontext
from proxy.errors import Refusal
from proxy.firecrawl.catalogue import Values
from proxy.firecrawl.formats import render
from proxy.gateway.call import Call
from proxy.gateway.gateway import Gateway
from proxy.policy.model import Endpoint
from proxy.wire.messages import JSON, TEXT, Request, Response


def check_method(request: Request, methods: tuple[str, ...]) -> None:
    if request.method.decode() not in methods:
        allowed = ", ".join(sorted(methods))
        message = f"This route takes {allowed} only"
        raise Refusal("METHOD_NOT_ALLOWED", message, rule="method", headers=f"Allow: {allowed}\r\n")


async def serve(
    gateway: Gateway, call: Call, endpoint: Endpoint, in_path: Values | None
) -> Response:
    request = call.request
    is_post = request.method == b"POST"
    arguments: Values = jsontext.decode_object(request.body) if is_post else request.parameters()
    if in_path:
        if "id" in arguments:
            message = "id is not allowed as a parameter; it goes in the path"
            raise Refusal("FIELD_NOT_ALLOWED", message, rule="fields", path=("id",))
        arguments |= in_path
    body = render(await gateway.run(call, endpoint, arguments), endpoint.reply)
    return Response(200, body, "", TEXT if endpoint.reply == "text" else JSON)


def refuse(refusal: Refusal) -> Response:
    """In Firecrawl's envelope, so that its SDKs show the message."""
    message = str(refusal)
    details = [{"path": refusal.path, "message": message}]
    envelope = {"success": False, "error": message, "code": refusal.code, "details": details}
    return Response(refusal.status, jsontext.encode(envelope), refusal.headers)
