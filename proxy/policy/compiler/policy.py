"""Compiling a whole policy."""

import ssl
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from proxy.errors import suggestion
from proxy.firecrawl.catalogue import OPERATIONS
from proxy.policy.compiler.alerts import compile_alerts
from proxy.policy.compiler.endpoints import compile_everyone, compile_team_rules
from proxy.policy.compiler.limits import compile_limit
from proxy.policy.compiler.names import Names
from proxy.policy.compiler.routes import RouteCompiler
from proxy.policy.model import Policy, Route, Upstream
from proxy.policy.problems import Place
from proxy.policy.source.context import Context
from proxy.policy.source.language import PolicySection, UpstreamSection

_OMISSIBLE = {name: each.fields[name] for each in OPERATIONS for name in sorted(each.omissible)}


def compile_policy(root: PolicySection, names: Names) -> Policy:
    context = names.context
    for key in ("upstreams", "routes"):
        if root.source.get(key) == {}:
            context.error(root.at(key), f"{key} is empty; add at least one")
    if not root.admin.is_local and not root.admin_token and "admin_token" not in root.unread:
        message = "the admin listener is open to the network; add admin_token, or use 127.0.0.1"
        context.error(root.at("admin"), message)
    for name, limit in root.limits.items():
        names.limits[name] = compile_limit(name, limit, names)
    for name, upstream in root.upstreams.items():
        names.upstreams[name] = _upstream(name, upstream, names)
    names.everyone = compile_everyone(root.everyone, names)
    for name, team in root.teams.items():
        names.check_team(name, root.at("teams", name))
        names.everywhere[name] = compile_team_rules(team, names)
    routes = _routes(root, names)
    for table in ("auth", "limits", "upstreams"):
        for name in getattr(names, table):
            if (table, name) not in names.used:
                context.warn(root.at(table, name), f"nothing uses {name}, so it does nothing")
    return Policy(
        hash=context.digest.hexdigest()[:12],
        folder=context.folder,
        listen=root.listen,
        tls=_tls(root, context),
        admin=root.admin,
        admin_token=root.admin_token,
        public_url=root.public_url,
        allowed_origins=root.allowed_origins,
        trusted_proxies=root.trusted_proxies,
        memory=root.memory,
        store=_store(root, context),
        audit_queries=bool(root.audit and root.audit.queries),
        upstreams=names.upstreams,
        auth=names.auth,
        limits=names.limits,
        everyone=names.everyone,
        routes=routes,
        alerts=compile_alerts(names),
        shadow=root.shadow,
    )


def _routes(root: PolicySection, names: Names) -> dict[str, Route]:
    routes: dict[str, Route] = {}
    resources: dict[str, str] = {}
    for written, section in root.routes.items():
        route, place = RouteCompiler(written, section, names).compile(), root.at("routes", written)
        if not section.enabled:
            continue
        if routes.setdefault(route.path, route) is not route:
            names.context.error(place, f"{written} is the same path as another route; keep one")
        resource = route.resource
        if resource and resources.setdefault(urlsplit(resource).path, resource) != resource:
            message = "two resources would share one metadata path; give each a path of its own"
            names.context.error(section.at("resource"), message)
    return routes


def _upstream(name: str, section: UpstreamSection, names: Names) -> Upstream:
    context = names.context
    for field in section.omit:
        place = section.at("omit", field)
        if field not in _OMISSIBLE:
            if any(field in each.fields for each in OPERATIONS):
                problem = f"omit is for the fields of a search, and {field} is not one"
                context.error(place, f"{problem}; write {field}: drop in its route's fields")
            else:
                hint = suggestion(field, _OMISSIBLE)
                context.error(place, f"{field} is unknown{hint}; name a field, such as highlights")
        elif _OMISSIBLE[field].required:
            context.error(place, f"no call can work without {field}; take it out of omit")
    if section.timeout == 0:
        context.error(section.at("timeout"), "no call can end in no time; give a timeout like 65s")
    if ca_file := section.ca_file:
        if not section.url.startswith("https:"):
            context.warn(section.at("ca_file"), "ca_file does nothing, since the url is not https")
        _try_pem(lambda tls: tls.load_verify_locations(ca_file), section.at("ca_file"), context)
    return Upstream(
        name=name,
        url=_without_version(section, context),
        api_key=section.api_key,
        api=section.api,
        omit=frozenset(section.omit),
        timeout=section.timeout,
        ca_file=section.ca_file,
        retries=section.retries,
        limits=names.find_all("limits", section, "limits", section.limits),
        caller_keys=section.caller_keys or "caller_keys" in section.unread,
    )


def _tls(root: PolicySection, context: Context) -> tuple[Path, Path] | None:
    if not (root.tls and root.tls.cert and root.tls.key):
        return None
    cert, key = root.tls.cert, root.tls.key
    _try_pem(lambda tls: tls.load_cert_chain(cert, key, password=""), root.at("tls"), context)
    return cert, key


def _without_version(section: UpstreamSection, context: Context) -> str:
    """Each operation's path starts with the version, which people also copy into the URL."""
    last = urlsplit(section.url).path.rpartition("/")[2]
    if last == section.api:
        return section.url.removesuffix(f"/{last}")
    if last in ("v1", "v2"):
        problem = f"url ends in /{last}, so calls go to /{last}/{section.api}/..."
        advice = f"take it off, or end the url in /{last}/{section.api} if that is meant"
        context.warn(section.at("url"), f"{problem}; {advice}")
    return section.url


def _try_pem(load: Callable[[ssl.SSLContext], None], place: Place, context: Context) -> None:
    try:
        load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    except ssl.SSLError as error:
        advice = "give PEM files that belong together, with no passphrase"
        context.error(place, f"TLS cannot use this ({error.reason or 'not PEM'}); {advice}")
    except OSError as error:
        context.lack_file(place, "a PEM file", error)


def _store(root: PolicySection, context: Context) -> Path | str | None:
    if root.store is None:
        return None
    if root.store.is_mapping and len(root.store.given("path", "url")) != 1:
        context.error(root.at("store"), "the store is unclear; give either path or url")
    return root.store.path or root.store.url
