"""Compiling routes."""

import re
from urllib.parse import quote

from proxy.errors import listing, suggestion
from proxy.firecrawl.catalogue import COMPANION_TOOLS, OPERATIONS, RETIRED_TOOL, SUCCESSOR
from proxy.firecrawl.operation import Signature
from proxy.policy.audience import canonical
from proxy.policy.auth import ANONYMOUS, Auth, OAuth, brings_own_key
from proxy.policy.compiler.ambiguity import ambiguous_pairs
from proxy.policy.compiler.auth import advertised_scopes
from proxy.policy.compiler.endpoints import EndpointCompiler
from proxy.policy.compiler.names import Names
from proxy.policy.model import PROBES, WELL_KNOWN, Endpoint, Route, Upstream, clean_path
from proxy.policy.problems import Place
from proxy.policy.source.language import EndpointSection, RouteSection, ToolSection

_OPERATIONS = {each.name: each for each in OPERATIONS}
_BUILT_IN = {name: tool for each in OPERATIONS for name, tool in each.tools().items()}


class RouteCompiler:
    def __init__(self, written: str, section: RouteSection, names: Names) -> None:
        self._written, self._path = written, clean_path(written)
        self._section, self._names, self._context = section, names, names.context
        self._place = names.root.at("routes", written)

    def compile(self) -> Route:
        section, upstreams = self._section, self._upstreams()
        entries = [name for name in section.auth if name != ANONYMOUS]
        auth: tuple[Auth, ...] = self._names.find_all("auth", section, "auth", entries)
        self._check_auth(auth, upstreams)
        if section.has("tools") == section.has("operation") and section.is_mapping:
            advice = f"give either operation ({listing(_OPERATIONS)}) or tools"
            self._context.error(self._place, f"{self._path} must be REST or MCP; {advice}")
        self._check_path()
        resource = self._resource() if any(isinstance(each, OAuth) for each in auth) else None
        audience = frozenset(map(canonical, section.audience or filter(None, [resource])))
        route = Route(
            path=self._path,
            auth=auth,
            anonymous=ANONYMOUS in section.auth,
            key_in_path=section.key_in_path,
            only_teams=None if section.only_teams is None else frozenset(section.only_teams),
            resource=resource,
            audience=None if section.audience == ("any",) else audience,
            scopes=frozenset(section.scopes),
            advertised_scopes=advertised_scopes(section),
            endpoint=self._endpoint(upstreams),
            tools=self._tools(upstreams),
        )
        for endpoint in route.endpoints:
            if endpoint.operation.job is not None:
                self._check_job(endpoint, auth)
        return route

    def _check_job(self, endpoint: Endpoint, auth: tuple[Auth, ...]) -> None:
        name = endpoint.operation.name
        if not self._names.root.has("store"):
            advice = "add store: {path: spend.db} at the top level"
            self._context.error(endpoint.place, f"jobs of {name} must outlive a restart; {advice}")
        for entry in auth:
            if brings_own_key(entry) and endpoint.admits_entry(entry.name):
                problem = f"callers of {entry.name} bring their own Firecrawl key"
                reason = f"which the proxy would have to store to follow a job of {name}"
                self._context.error(endpoint.place, f"{problem}, {reason}; use another auth entry")

    def _check_path(self) -> None:
        path, operation = self._path, _OPERATIONS.get(self._section.operation or "")
        segments, ids = path.split("/"), int(operation is not None and "id" in operation.fields)
        if (
            not self._written.startswith("/")
            or not path.isprintable()
            or re.search(r"[?#% ]", path)
        ):
            problem = "is not a path; write it like /v2/search"
        elif path in PROBES or path.startswith(WELL_KNOWN):
            problem = "is answered by the proxy itself; choose another path"
        elif (operation or self._section.tools) and not (
            segments.count("{id}") == path.count("{") == ids
        ):
            problem = (
                f"has the wrong placeholders; it needs {'one' if ids else 'no'} {{id}} segment"
            )
        else:
            return
        self._context.error(self._place, f"{self._written!r} {problem}")

    def _upstreams(self) -> tuple[Upstream, ...]:
        section, known = self._section, self._names.upstreams
        chosen = section.upstream or [*known]
        is_unclear = len(known) > 1 and section.is_mapping and not section.has("upstream")
        if section.upstream == () or is_unclear:
            self._context.error(self._place, f"upstream is missing; name some of {listing(known)}")
        upstreams: tuple[Upstream, ...] = self._names.find_all(
            "upstreams", section, "upstream", chosen
        )
        return upstreams

    def _check_auth(self, auth: tuple[Auth, ...], upstreams: tuple[Upstream, ...]) -> None:
        section, context = self._section, self._context
        if section.source.get("auth") == []:
            context.error(section.at("auth"), "auth is empty; name an entry, or write none")
        for one, other in ambiguous_pairs(auth, self._names.key_sharers):
            message = f"one credential could match both {one} and {other}"
            context.error(section.at("auth"), f"{message}; keep one of them on this route")
        for entry in auth:
            if (
                brings_own_key(entry)
                and upstreams
                and not any(each.caller_keys for each in upstreams)
            ):
                message = f"callers of {entry.name} bring their own Firecrawl key"
                context.error(
                    section.at("auth"), f"{message}; add caller_keys: true to an upstream"
                )
        if not any(isinstance(entry, OAuth) for entry in auth):
            for key in section.given("resource", "audience", "scopes", "advertised_scopes"):
                context.warn(section.at(key), f"{key} does nothing, since no token is taken here")
        if section.key_in_path and all(isinstance(entry, OAuth) for entry in auth):
            context.warn(section.at("key_in_path"), "key_in_path does nothing without API keys")
        audience = section.audience
        if audience not in (None, ("any",)) and (not audience or {"", "any"} & {*audience}):
            advice = "list the accepted values, or write any alone"
            context.error(section.at("audience"), f"the audience is unclear; {advice}")

    def _resource(self) -> str | None:
        root = self._names.root
        if not root.has("public_url") and self._section.enabled:
            advice = "add public_url at the top level, with the URL that clients use"
            self._context.error(self._section.at("auth"), f"tokens need an audience; {advice}")
        own = root.public_url and f"{root.public_url}{quote(self._path)}".rstrip("/")
        return self._section.resource or own

    def _endpoint(self, upstreams: tuple[Upstream, ...]) -> Endpoint | None:
        section = self._section
        if section.operation is None or section.has("tools"):
            return None
        operation, is_v1 = _OPERATIONS[section.operation], self._path.startswith("/v1/")
        self._check_fields(section, operation.signature, self._place)
        return EndpointCompiler(
            names=self._names,
            path=self._path,
            tool=None,
            sections=[section],
            signature=operation.v1_signature if is_v1 else operation.signature,
            upstreams=upstreams,
        ).compile()

    def _tools(self, upstreams: tuple[Upstream, ...]) -> dict[str, Endpoint]:
        section, tools = self._section, {}
        if section.tools is None or section.operation:
            return {}
        if not section.tools:
            self._context.error(section.at("tools"), f"tools is empty; add {listing(_BUILT_IN)}")
        for layer in (section, *section.teams.values()):
            for key in layer.readable("fields", "page_content", "reply"):
                self._context.error(layer.at(key), f"{key} belongs to one tool; move it there")
        for name, tool in section.tools.items():
            if signature := self._signature(name, tool):
                self._check_fields(tool, signature, tool.at())
                tools[name] = EndpointCompiler(
                    names=self._names,
                    path=self._path,
                    tool=name,
                    sections=[section, tool],
                    signature=signature,
                    upstreams=upstreams,
                ).compile(tool.description, self._tool_auth(tool))
        return tools

    def _check_fields(self, section: EndpointSection, signature: Signature, place: Place) -> None:
        needed = [name for name, field in signature.fields.items() if field.required]
        if signature.operation.fields and section.is_mapping and not section.has("fields"):
            example = listing(needed or [*signature.fields][:1])
            self._context.error(
                place, f"fields is missing; list what may be sent, like [{example}]"
            )

    def _tool_auth(self, tool: ToolSection) -> frozenset[str] | None:
        if tool.auth is None:
            return None
        known = self._section.auth
        if not tool.auth or (not {*tool.auth} <= {*known} and "auth" not in self._section.unread):
            message = f"a tool's auth must be part of its route's; name some of {listing(known)}"
            self._context.error(tool.at("auth"), message)
        return frozenset(tool.auth)

    def _signature(self, name: str, tool: ToolSection) -> Signature | None:
        built_in = _BUILT_IN.get(name)
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            problem = "is not a name that every client takes; use 1 to 64 of A-Z a-z 0-9 _ -"
        elif name in COMPANION_TOOLS:
            problem = "comes by itself with the tool that starts its jobs; remove it"
        elif name == RETIRED_TOOL:
            problem = f"was removed by Firecrawl; list {SUCCESSOR}"
        elif built_in and tool.operation not in (None, built_in.operation.name):
            problem = f"is always {built_in.operation.name}; remove operation, or rename the tool"
        elif built_in or tool.has("operation"):
            return built_in or (_OPERATIONS[tool.operation].signature if tool.operation else None)
        else:
            problem = f"is not built in{suggestion(name, _BUILT_IN)}; give it an operation"
        self._context.error(self._section.at("tools", name), f"the tool {name!r} {problem}")
        return None
