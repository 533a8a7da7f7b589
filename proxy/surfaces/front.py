"""The public listener under one policy: route, authenticate, serve, audit."""

import logging
from collections.abc import Callable
from time import monotonic
from typing import final
from urllib.parse import unquote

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
from proxy.policy.model import Policy, Route, clean_path, only_for
from proxy.surfaces import rest, rest_jobs, websocket
from proxy.surfaces.mcp import jsonrpc
from proxy.surfaces.mcp.server import McpServer
from proxy.surfaces.probes import probe
from proxy.surfaces.router import Routed, Router, segments_of
from proxy.surfaces.shadow.shadow import Shadow, needs_turn
from proxy.telemetry import traceparent
from proxy.telemetry.audit import Audit
from proxy.telemetry.entry import Entry
from proxy.wire.capacity import CROWD
from proxy.wire.eager import FAULTS, in_step
from proxy.wire.messages import Request, Response

log = logging.getLogger(__name__)


@final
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
        self._crowd = min(CROWD, self._capacity.max_calls)
        self._audit = audit
        self._is_ready = is_ready
        self._tracer = audit.tracer
        self._mcp = McpServer(gateway)
        self._jobs = rest_jobs.RestJobs(policy, gateway)
        self._router = Router(policy)
        self.shadow: Shadow | None = None  # it comes and goes while this policy serves
        self._documents = metadata(policy.routes.values())

    async def handle(self, request: Request) -> Response:
        began, entry = monotonic(), self._audit.begin(self.policy.hash)
        routed = self._router.exactly(request)
        call: Call | None = None
        cors = ""
        try:
            if routed is None:
                if (response := self._public(request)) is not None:
                    response.headers += f"X-Request-Id: {entry.request_id}\r\n"
                    return response
                if (routed := self._router.find(request)) is None:
                    raise self._unserved(request, entry)
            entry.route = routed.route.path
            if request.fault is not None:
                raise request.fault
            if routed.asks_about_job and websocket.is_upgrade(request):
                entry.status, response = 101, websocket.accept_and_close(request)
                self._audit.record(entry)
                return response
            if b"origin" in request.headers or b"sec-fetch-site" in request.headers:
                cors = browser.check_origin(request, self.policy)
            if cors and request.method == b"OPTIONS":
                response = Response(200, b"", browser.PREFLIGHT)
            else:
                if routed.methods:
                    rest.check_method(request, routed.methods)
                address = self._address_of(request)
                found = self.authenticator.identify(routed.route, request, routed.key, address)
                caller = found if isinstance(found, Caller) else await found
                call = self._let_in(routed.route, request, entry, caller, address)
                response = await self._serve(call, routed)
        except FAULTS as error:
            refusal = error if isinstance(error, Refusal) else _our_fault(entry.request_id)
            entry.refuse(refusal)
            response = (jsonrpc.refuse if routed and routed.route.tools else rest.refuse)(refusal)
            # The request holds its fault, whose traceback holds the request.
            refusal.__traceback__ = None
        response.headers += (
            f"X-Request-Id: {entry.request_id}\r\n{cors}{call.headers() if call else ''}"
        )
        entry.duration_us = int((monotonic() - began) * 1e6)
        if self.shadow is not None and needs_turn(request, entry, call):
            await self.gateway.room.for_shadow(request, call)
        self._finish(request, entry, call)
        if request.hold is not None:
            request.hold.keep_unsent(response.size)
        return response

    def _address_of(self, request: Request) -> str:
        trusted = self.policy.trusted_proxies
        return client_address(request, trusted) if trusted else request.peer.address

    def _let_in(
        self, route: Route, request: Request, entry: Entry, caller: Caller, address: str
    ) -> Call:
        entry.caller, entry.team = caller.id, caller.team
        if caller.has_users:
            caller = users.from_header(caller, request)
            entry.user = caller.user
        if route.only_teams is not None and caller.team not in route.only_teams:
            raise only_for(route.only_teams)
        call = Call(request, entry, caller, address)
        if self._tracer is not None:
            call.attempts = []
        return call

    async def _serve(self, call: Call, routed: Routed) -> Response:
        request, endpoint = call.request, routed.route.endpoint
        if self._capacity.calls > self._crowd:
            await self.gateway.room.in_crowd(call)
        if endpoint is None:
            return await self._mcp.serve(call, routed.route, self._finish)
        if len(request.body) > LARGE_BODY:
            await self.gateway.make_room(call, endpoint)
        job = endpoint.operation.job
        if job is not None and routed.asks_about_job:
            return await self._jobs.answer(call, endpoint, job, routed.in_path, routed.key)
        arguments = rest.arguments(request, routed.in_path)
        if call.caller.has_users and call.caller.user is None:
            call.continue_as(users.from_body(call.caller, arguments.get("user")))
        if job is not None:
            return await self._jobs.start(call, endpoint, arguments, routed.key)
        results = await self.gateway.run(call, endpoint, arguments)
        await in_step()
        return rest.respond(endpoint, results)

    def _public(self, request: Request) -> Response | None:
        """The probes and OAuth metadata, which anyone may read and which are not audited."""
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
        if self.shadow is not None:
            self.shadow.compare(request, entry, call)
        if call is not None and call.message is not None:
            parent = traceparent.of_message(call.message) or traceparent.of(request.headers)
        else:
            parent = traceparent.of(request.headers) if b"traceparent" in request.headers else None
        if parent is not None:
            entry.trace_id = parent.trace_id
        if self._tracer is not None:
            self._tracer.record(entry, parent, (call and call.attempts) or [])
        self._audit.record(entry)


def _our_fault(request_id: str) -> Refusal:
    log.exception("request %s failed", request_id)
    return Refusal("INTERNAL_ERROR", "The proxy failed; see its log", rule="proxy")
