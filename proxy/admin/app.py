"""The admin listener. Nothing here changes the proxy or calls an upstream."""

import hmac
from importlib.resources import files
from typing import Any

import msgspec

from proxy import jsontext
from proxy.admin.reports import Reports
from proxy.auth import browser
from proxy.errors import Failure, Refusal, listing, shorten
from proxy.limits.store import StoreError
from proxy.policy.analysis.explain import explain, find_endpoint
from proxy.policy.model import clean_path
from proxy.runtime.state import State
from proxy.surfaces import rest
from proxy.surfaces.probes import probe
from proxy.wire.messages import Request, Response

# The console's files hold no data, so they need no token. The page asks for one.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_FILES = {
    "/" + each.name.removesuffix("index.html"): (each, kind)
    for each in (files("proxy.admin") / "console").iterdir()
    if (kind := _TYPES.get(each.name.rpartition(".")[2]))
}
_HEADERS = (
    "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self';"
    " connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'\r\n"
)


class _ToExplain(msgspec.Struct):
    route: str
    body: str
    tool: str | None = None
    team: str | None = None


class Admin:
    def __init__(self, state: State) -> None:
        self._state = state
        self._reports = Reports(state)

    async def handle(self, request: Request) -> Response:
        path = clean_path(request.path.decode("latin-1"))
        try:
            probed = probe(request, path, self._state.is_ready)
            response = probed or await self._serve(request, path)
        except StoreError as error:
            response = rest.refuse(Refusal("UNAVAILABLE", str(error), rule="store", retry_after=1))
        except Refusal as refusal:
            response = rest.refuse(refusal.with_traceback(None))
        response.headers += f"{_HEADERS}X-Request-Id: {self._state.audit.next_id()}\r\n"
        return response

    async def _serve(self, request: Request, path: str) -> Response:
        state = self._state
        if request.fault:
            raise request.fault
        rest.check_method(request, ("POST",) if path == "/explain" else ("GET", "HEAD"))
        if path in _FILES:
            file, kind = _FILES[path]
            return Response(200, file.read_bytes(), "", f"{kind}; charset=utf-8")
        self._authorise(request)
        state.audit.flush()
        if path == "/metrics":
            # It is imported only now, so that a proxy which nobody scrapes never loads it.
            from proxy.admin import prometheus

            return Response(200, await prometheus.exposition(state), "", prometheus.CONTENT_TYPE)
        if path == "/explain":
            return Response(200, jsontext.encode(self._explain(request.body)))
        if (report := self._reports.by_path.get(path)) is None:
            message = "No such page; try /, /metrics, /policy or /usage"
            raise Refusal("NOT_FOUND", message, rule="routes")
        given = request.parameters().items()
        found = await report({name: v if isinstance(v, str) else v[-1] for name, v in given})
        return Response(200, found if isinstance(found, bytes) else jsontext.encode(found))

    def _authorise(self, request: Request) -> None:
        token = self._state.in_force.policy.admin_token
        if browser.is_cross_site(request):
            raise Refusal("FORBIDDEN", "Another site may not read this", rule="allowed_origins")
        if not token:
            return browser.check_host(request, None)
        scheme, _, given = request.headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token.encode()):
            message = "Send admin_token as Authorization: Bearer"
            challenge = 'WWW-Authenticate: Bearer realm="firescreen admin"\r\n'
            raise Refusal("UNAUTHENTICATED", message, rule="admin_token", headers=challenge)
        return None

    def _explain(self, body: bytes) -> Any:
        in_force = self._state.in_force
        try:
            asked = msgspec.convert(jsontext.decode(body), _ToExplain)
            endpoint, in_path = find_endpoint(in_force.policy, asked.route, asked.tool)
        except (msgspec.ValidationError, Failure) as error:
            raise Refusal("BAD_REQUEST", str(error), rule="explain") from None
        # An endpoint remembers each team that it meets, so made-up ones must not reach it.
        if asked.team is not None and asked.team not in in_force.teams:
            message = f"there is no team {shorten(asked.team)}; use {listing(in_force.teams)}"
            raise Refusal("BAD_REQUEST", message, rule="explain")
        return explain(endpoint, asked.team, jsontext.decode_object(asked.body.encode()) | in_path)
