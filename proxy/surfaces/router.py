"""From a request to its route, under one policy."""

from typing import final
from urllib.parse import unquote

from proxy.errors import Refusal
from proxy.firecrawl.fields import Values
from proxy.policy.model import Policy, Route
from proxy.policy.paths import Paths
from proxy.wire.messages import Request


@final
class Routed:
    """A route, and what the request's path holds besides."""

    def __init__(self, route: Route, in_path: Values, key: bytes | None = None) -> None:
        self.route = route
        self.in_path = in_path  # arguments
        self.key = key
        self.asks_about_job = "part" in in_path
        self.methods = _methods(route, in_path)


@final
class Router:
    def __init__(self, policy: Policy) -> None:
        self._paths = Paths(policy.routes)
        self._exact = {
            path.encode(): Routed(each, {})
            for path, each in policy.routes.items()
            if "{" not in path
        }

    def exactly(self, request: Request) -> Routed | None:
        """Nearly every request is found here, by its target or its path."""
        return self._exact.get(request.target) or self._exact.get(request.path)

    def find(self, request: Request) -> Routed | None:
        segments = segments_of(request)
        if found := self._paths.find(segments):
            return Routed(*found)
        if segments and (found := self._paths.find(segments[1:])) and found[0].key_in_path:
            return Routed(*found, segments[0].encode())
        return None


def _methods(route: Route, in_path: Values) -> tuple[str, ...]:
    """Those that a REST route takes at this path. An MCP route checks its own."""
    if route.endpoint is None:
        return ()
    operation = route.endpoint.operation
    if operation.job is None or not in_path:
        return operation.methods
    return (
        ("GET", "DELETE") if operation.job.can_cancel and in_path["part"] == "status" else ("GET",)
    )


def segments_of(request: Request) -> list[str]:
    try:
        return [unquote(part, errors="strict") for part in request.path.decode().split("/") if part]
    except UnicodeDecodeError:
        raise request.fault or Refusal(
            "BAD_REQUEST", "The path is not UTF-8", rule="http"
        ) from None
