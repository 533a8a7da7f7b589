"""The public listener under one policy: route, authenticate, serve, audit."""

import logging
from collections.abc import Callable
from time import monotonic
from urllib.parse import unquote

from msgspec import UNSET

from proxy import jsontext
from proxy.auth import browser, users
from proxy.auth.authenticator import Authenticator
from proxy.auth.caller import Caller
from proxy.auth.challenge import metadata
from proxy.auth.forwarded import client_address
from proxy.errors import Refusal
from proxy.firecrawl.api_paths import api_path
from proxy.gateway.call import Call
from proxy.gateway.gateway import Gateway
from proxy.gateway.room import LARGE_BODY
from proxy.policy.model import Policy, clean_path, only_for
from proxy.surfaces import rest, rest_jobs, websocket
from proxy.surfaces.mcp import jsonrpc
from proxy.surfaces.mcp.server import McpServer
from proxy.surfaces.probes import probe
from proxy.surfaces.router import Router, segments_of
from proxy.surfaces.shadow.shadow import Shadow
from proxy.telemetry import traceparent
from proxy.telemetry.audit import Audit
from proxy.telemetry.entry import Entry
from proxy.wire.eager import FAULTS, in_step
from proxy.wire.messages import Request, Response

log = logging.getLogger(__name__)


class Front:
    def __init__(
        self,
        policy: Policy,
        authenticator: Authenticator,
        gateway: Gateway,
        audit: Audit,
        is_ready: Callable[[], bool],
    ) -> None:
        self.policy = policy
        self.authenticator = authenticator
        self.gateway = gateway
        self._capacity = gateway.room.capacity
        self._audit = audit
        self._is_ready = is_ready
        self._tracer = audit.tracer
        self._mcp = McpServer(gateway)
        self._jobs = rest_jobs.RestJobs(policy, gateway)
        self._router = Router(policy)
        self._exact = self._router.exact
        self.shadow: Shadow | None = None  # it comes and goes while this policy serves
        self._documents = metadata(policy.routes.values())

    async def handle(self, request: Request) -> Response:
        began, policy, headers = monotonic(), self.policy, request.headers
        entry = self._audit.begin(policy.hash)
        route = self._exact.get(request.target) or self._exact.get(request.path)
        in_path = path_key = call = None
        cors = ""
        try:
            if route is None:
                if (response := self._public(request)) is not None:
                    response.headers += f"X-Request-Id: {entry.request_id}\r\n"
                    return response
                if (routed := self._router.find(request)) is None:
                    raise self._unserved(request, entry)
                route, in_path, path_key = routed
            entry.route = route.path
            if request.fault is not None:
                raise request.fault
            if in_path and "part" in in_path and websocket.is_upgrade(request):
                entry.status, response = 101, websocket.accept_and_close(request)
                self._audit.record(entry)
                return response
            if b"origin" in headers or b"sec-fetch-site" in headers:
                cors = browser.check_origin(request, policy)
            if cors and request.method == b"OPTIONS":
                response = Response(200, b"", browser.PREFLIGHT)
            else:
                if (endpoint := route.endpoint) is not None:
                    operation = endpoint.signature.operation
                    job = operation.job
                    rest.check_method(
                        request,
                        rest_jobs.methods(job, in_path) if job and in_path else operation.methods,
                    )
                address = request.peer.address
                if policy.trusted_proxies:
                    address = client_address(request, policy.trusted_proxies)
                found = self.authenticator.identify(route, request, path_key, address)
                caller = found if isinstance(found, Caller) else await found
                entry.caller, entry.team = caller.id, caller.team
                if caller.has_users:
                    caller = users.from_header(caller, request)
                    entry.user = caller.user or UNSET
                if route.only_teams is not None and caller.team not in route.only_teams:
                    raise only_for(route.only_teams)
                call = Call(request, entry, caller, address)
                if self._tracer is not None:
                    call.tries = []
                if self._capacity.calls > self._capacity.max_calls:
                    self.gateway.room.for_spare_call(call)
                if len(request.body) > LARGE_BODY:
                    await self.gateway.make_room(call, endpoint)
                if endpoint is None:
                    response = await self._mcp.serve(call, route, self._finish)
                elif job is not None and in_path:
                    response = await self._jobs.answer(call, endpoint, job, in_path, path_key)
                else:
                    arguments = rest.arguments(request, in_path)
                    if caller.has_users and caller.user is None:
                        call.continue_as(users.from_body(caller, arguments.get("user")))
                    if job is None:
                        results = await self.gateway.run(call, endpoint, arguments)
                        await in_step()
                        response = rest.respond(endpoint, results)
                    else:
                        response = await self._jobs.start(call, endpoint, arguments, path_key)
        except FAULTS as error:
            refusal = error if isinstance(error, Refusal) else _our_fault(entry.request_id)
            entry.refuse(refusal)
            response = (jsonrpc.refuse if route and route.tools else rest.refuse)(refusal)
            # The request holds its fault, whose traceback holds the request.
            refusal.__traceback__ = None
        await in_step()
        response.headers += (
            f"X-Request-Id: {entry.request_id}\r\n{cors}{call.headers() if call else ''}"
        )
        entry.duration_us = int((monotonic() - began) * 1e6)
        self._finish(request, entry, call)
        if request.hold is not None:
            request.hold.keep_unsent(response.size)
        return response

    def _public(self, request: Request) -> Response | None:
        """What is served to anyone, and is no call."""
        if request.method not in (b"GET", b"HEAD"):
            return None
        path = clean_path(unquote(request.path))
        if path in self._documents and request.fault is None:
            document = jsontext.encode(self._documents[path])
            return Response(200, document, "Access-Control-Allow-Origin: *\r\n")
        return probe(request, path, self._is_ready())

    def _unserved(self, request: Request, entry: Entry) -> Refusal:
        # The path is not repeated, here or in the audit line, since it may hold a key.
        message = "No route has this path"
        if unserved := api_path(segments_of(request)):
            entry.endpoint, message = unserved, f"This proxy's policy does not serve {unserved}"
            if caller := self.authenticator.recognise(request):
                entry.caller, entry.team = caller.id, caller.team
        return request.fault or Refusal("NOT_FOUND", message, rule="routes")

    def _finish(self, request: Request, entry: Entry, call: Call | None) -> None:
        """The last step of every call, once its reply is settled."""
        if self.shadow is not None and entry.rule != "memory":  # It would parse the body.
            self.shadow.compare(request, entry, call)
        if call is not None and call.message is not None:
            parent = traceparent.of_message(call.message) or traceparent.of(request.headers)
        else:
            parent = traceparent.of(request.headers) if b"traceparent" in request.headers else None
        if parent is not None:
            entry.trace_id = parent.trace_id
        if self._tracer is not None:
            self._tracer.record(entry, parent, (call and call.tries) or [])
        self._audit.record(entry)


def _our_fault(request_id: str) -> Refusal:
    log.exception("request %s failed", request_id)
    return Refusal("INTERNAL_ERROR", "The proxy failed; see its log", rule="proxy")
