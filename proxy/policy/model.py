"""A compiled policy. Nothing here changes after loading, so a call keeps the one it began with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

from proxy.address import Address, Network
from proxy.errors import Refusal, listing, shorten
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Dialect, Operation, Signature
from proxy.policy.alerts import Alerting
from proxy.policy.auth import Auth
from proxy.policy.limits import Budget, Limit
from proxy.policy.problems import Place, Problem
from proxy.policy.rules.fields import FieldRules
from proxy.policy.rules.results.domains import DomainRule
from proxy.policy.rules.results.rules import ResultRules
from proxy.policy.rules.screens.screens import Screens, joined
from proxy.policy.rules.urls import UrlRules
from proxy.policy.units import spell_duration

BUDGETED_PDF_PAGES: Final = 30
PROBES: Final = ("/healthz", "/readyz")
WELL_KNOWN: Final = "/.well-known/oauth-protected-resource"


@dataclass(frozen=True, slots=True, kw_only=True)
class Upstream:
    name: str
    url: str
    api_key: str | Path = field(repr=False)
    api: str
    omit: frozenset[str]
    timeout: float | None
    ca_file: Path | None
    retries: int
    limits: tuple[Limit, ...]
    caller_keys: bool
    dialect: Dialect = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dialect", Dialect(self.api, self.omit))


class Caching(NamedTuple):
    ttl: float
    shared: bool

    def __str__(self) -> str:
        return spell_duration(self.ttl) + (", shared" if self.shared else "") if self.ttl else "off"


@dataclass(frozen=True, slots=True)
class TeamRules:
    """The kinds of rule that a team or `everyone` adds to an endpoint, and that never loosen it."""

    results: ResultRules
    limits: tuple[Limit, ...]
    screens: Screens | None


@dataclass(frozen=True, slots=True)
class Everyone:
    """The policy's `everyone` section. Its rules are already a part of every endpoint's."""

    rules: TeamRules
    roams: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """Everything that binds one team at one endpoint."""

    fields: FieldRules
    page_content: bool
    pdf_pages: int | Literal["any"] | None  # None where the policy does not say
    private_hosts: bool
    results: ResultRules
    limits: tuple[Limit, ...]
    screens: Screens | None
    cache: Caching | None
    urls: UrlRules = field(init=False, compare=False, repr=False)
    # For a call that the cache answers, and that so occupies no upstream.
    limits_without_slots: tuple[Limit, ...] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        # A cached property would slow down every read of the other attributes.
        urls = UrlRules(self.fields, self.results[DomainRule], self.private_hosts)
        without_slots = tuple(limit for limit in self.limits if not limit.holds_slot)
        object.__setattr__(self, "urls", urls)
        object.__setattr__(self, "limits_without_slots", without_slots)

    def plus(self, more: TeamRules) -> "Rules":
        limits = tuple(dict.fromkeys(self.limits + more.limits))
        results, screens = self.results.plus(more.results), joined(self.screens, more.screens)
        return replace(self, results=results, limits=limits, screens=screens)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Endpoint:
    """A REST route, or one tool of an MCP route."""

    path: str
    tool: str | None
    place: Place
    signature: Signature
    operation: Operation  # of that signature
    upstreams: tuple[Upstream, ...]
    reply: str
    description: str
    only_teams: frozenset[str] | None
    # The auth entries that may use a tool, or None if all of its route's may.
    only_auth: frozenset[str] | None
    roams: bool
    source: str  # all that decides a reply besides the request, as a part of its cache key
    base: Rules
    teams: Mapping[str, Rules]
    everywhere: Mapping[str, TeamRules]  # the policy's top-level teams
    _joined: dict[str | None, Rules] = field(default_factory=dict)
    # What a tool's description says of its price, by the id of the rules that `rules_for` keeps.
    price_terms: dict[int, list[str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def label(self) -> str:
        return f"{self.path} {self.tool}" if self.tool else self.path

    def asked(self, values: Values) -> Values:
        """What a request itself demands of its results, by the keys of a policy's `results`."""
        return {key: values[name] for name, key in self.operation.bindings if name in values}

    def admits(self, team: str | None) -> bool:
        return self._shuts_out(team) is None

    def admits_entry(self, name: str) -> bool:
        return self.only_auth is None or name in self.only_auth

    def has_budget(self, rules: Rules) -> bool:
        limits = rules.limits
        for upstream in self.upstreams:
            limits += upstream.limits
        return Budget in map(type, limits)

    def pdf_cap(self, rules: Rules) -> int | None:
        """The most pages that are read of a PDF. A budget cannot hold without such a cap."""
        if rules.pdf_pages is None:
            needs_cap = self.operation.bills_pages and self.has_budget(rules)
            return BUDGETED_PDF_PAGES if needs_cap else None
        return None if rules.pdf_pages == "any" else rules.pdf_pages

    def rules_for(self, team: str | None) -> Rules:
        """Raises a `Refusal` for a team that may not call.

        The rules are joined on first use, since most pairs of a route and a team never meet.
        """
        rules = self._joined.get(team)
        if rules is None:
            if refusal := self._shuts_out(team):
                raise refusal
            rules = self.teams.get(team or "", self.base)
            if team is not None and team in self.everywhere:
                rules = rules.plus(self.everywhere[team])
            self._joined[team] = rules
        return rules

    def shown(self, value: Any, team: str | None) -> Any:
        """What may be repeated of a caller's JSON, even if its team may not call."""
        for rules in (self.teams.get(team or "", self.base), self.everywhere.get(team or "")):
            if rules is not None and rules.screens is not None:
                value = rules.screens.shown(value)
        return value

    def _shuts_out(self, team: str | None) -> Refusal | None:
        if self.only_teams is not None and team not in self.only_teams:
            return only_for(self.only_teams)
        operation = self.operation
        if (
            operation.effect.fetches == "always"
            and not self.teams.get(team or "", self.base).page_content
        ):
            message = (
                f"{operation.name} fetches pages, which the policy does not let this caller do"
            )
            return Refusal("FORBIDDEN", message, rule="page_content")
        return None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Route:
    path: str
    auth: tuple[Auth, ...]
    anonymous: bool
    key_in_path: bool
    only_teams: frozenset[str] | None
    resource: str | None  # None unless it takes OAuth tokens
    audience: frozenset[str] | None  # None accepts any
    scopes: frozenset[str]
    advertised_scopes: frozenset[str]
    endpoint: Endpoint | None  # None on an MCP route
    tools: Mapping[str, Endpoint]

    @property
    def endpoints(self) -> list[Endpoint]:
        return [self.endpoint] if self.endpoint else list(self.tools.values())

    def shown(self, text: str, team: str | None) -> str:
        """What may be repeated of a text that is meant for none of its tools in particular."""
        for endpoint in self.endpoints:
            text = endpoint.shown(text, team)
        return shorten(text)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Policy:
    hash: str
    folder: Path  # what its paths are relative to
    listen: Address
    tls: tuple[Path, Path] | None
    admin: Address
    admin_token: str = field(repr=False)
    public_url: str | None
    allowed_origins: frozenset[str]
    trusted_proxies: tuple[Network, ...]
    memory: int  # in bytes
    store: Path | str | None = field(repr=False)  # an SQLite file or a Redis URL
    audit_queries: bool
    upstreams: Mapping[str, Upstream]
    auth: Mapping[str, Auth]
    limits: Mapping[str, Limit]
    everyone: Everyone
    routes: Mapping[str, Route]
    alerts: Alerting | None = None
    shadow: Path | None = None
    tests: int = 0
    warnings: tuple[Problem, ...] = ()


def only_for(teams: frozenset[str]) -> Refusal:
    message = f"This is only for callers of these teams: {listing(sorted(teams))}"
    return Refusal("FORBIDDEN", message, rule="only_teams")


def needs_other_credential() -> Refusal:
    return Refusal("FORBIDDEN", "This tool needs another credential", rule="auth")


def clean_path(path: str) -> str:
    """Doubled and trailing slashes mean nothing."""
    return "/" + "/".join(filter(None, path.split("/")))
