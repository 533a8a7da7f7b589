"""Firecrawl's REST API."""

from proxy import jsontext
from proxy.errors import Refusal
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.shape import Results
from proxy.policy.model import Endpoint
from proxy.wire.messages import JSON, TEXT, Request, Response


def check_method(request: Request, methods: tuple[str, ...]) -> None:
    if request.method.decode() not in methods:
        allowed = ", ".join(sorted(methods))
        message = f"This route takes {allowed} only"
        raise Refusal("METHOD_NOT_ALLOWED", message, rule="method", headers=f"Allow: {allowed}\r\n")


def arguments(request: Request, in_path: Values) -> Values:
    is_post = request.method == b"POST"
    given: Values = jsontext.decode_object(request.body) if is_post else request.parameters()
    if in_path and "id" in given:
        message = "id is not allowed as a parameter; it goes in the path"
        raise Refusal("FIELD_NOT_ALLOWED", message, rule="fields", path=("id",))
    return given | in_path if in_path else given


def respond(endpoint: Endpoint, results: Results) -> Response:
    body = endpoint.operation.shape.for_rest(results, endpoint.reply)
    return Response(200, body, "", TEXT if endpoint.reply == "text" else JSON)


def refuse(refusal: Refusal) -> Response:
    """In Firecrawl's envelope, so that its SDKs show the message."""
    envelope: Values = {"success": False, "error": str(refusal), "code": refusal.code}
    if (details := refusal.details()) is not None:
        envelope["details"] = details
    return Response(refusal.status, jsontext.encode(envelope), refusal.headers)
