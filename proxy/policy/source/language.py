"""The policy language, key by key. Its docstrings are what editors and the manual show."""

from typing import Annotated, Any

from pydantic import BeforeValidator
from pydantic.json_schema import GenerateJsonSchema

from proxy.address import Address
from proxy.errors import STATUSES
from proxy.firecrawl.catalogue import OPERATIONS
from proxy.policy.rules.constraints.catalogue import CONSTRAINTS
from proxy.policy.rules.results.catalogue import RESULT_RULES
from proxy.policy.source import scalars as s
from proxy.policy.source.document import Map, Node, Scalar, Seq, is_null
from proxy.policy.source.section import Section, with_settings
from proxy.policy.source.spending import AlertsSection, TopUpSection

ACTIONS = ("allow", "drop", "deny")
TYPES = ("string", "integer", "number", "boolean", "list", "object")
_FORMS = dict.fromkeys(form for each in OPERATIONS for form in each.shape.forms)


@with_settings(each for kind in CONSTRAINTS for each in kind.settings)
class _Constraints(Section):
    set: s.Value = None
    """This value is sent on every call, and the caller's is ignored."""
    default: s.Value = None
    """This value is sent when the caller's is absent or dropped."""
    required: s.Flag = False
    """Refuses a call that has no value for the field."""


class RuleSection(_Constraints):
    SHORT_FORMS = [{"enum": [*ACTIONS]}]

    otherwise: Annotated[str, s.choice("reject", "clamp", "drop")] = "reject"
    """What a broken constraint does. `reject` refuses the call. `clamp` sends the nearest allowed
    number. `drop` leaves out the value, or a list's offending items."""
    fields: "FieldSections | None" = None
    """The rules for an object's keys. An object needs this or `set`, unless `allow` can admit it
    whole, as it can `location`, `profile` and `headers`."""
    type: Annotated[str, s.choice(*TYPES)] | None = None
    """Admits a field that is newer than this release, as a `string`, `integer`, `number`,
    `boolean`, `list` or `object`. The field might fetch pages, so it needs `page_content: true`."""

    @classmethod
    def expand(cls, node: Node) -> Node:
        """The word of a short rule is read where the rule is compiled."""
        return Word(node) if isinstance(node, Scalar) else node


class Word(Map):
    """A rule that is one word."""

    def __init__(self, word: Scalar) -> None:
        super().__init__(word.place)
        self.word = word


def _allow_each(node: Node) -> Node:
    """A list of names allows each of them. An item may also be `name: rule`."""
    if isinstance(node, Map):
        return node
    rules = Map(node.place)
    for item in node if isinstance(node, Seq) else [node]:
        if isinstance(item, Seq):
            raise ValueError("holds a list; give names, or a mapping from name to rule")
        entries = item if isinstance(item, Map) else {str(item): Scalar("allow", item.place)}
        if twice := rules.keys() & entries.keys():
            raise ValueError(f"names {min(twice)} twice; keep one")
        rules.update(entries)
    return rules


FieldSections = Annotated[
    dict[str, RuleSection],
    BeforeValidator(
        _allow_each,
        json_schema_input_type=dict[str, RuleSection] | list[str | dict[str, RuleSection]],
    ),
    s.Bounded,
]


@with_settings(each for kind in RESULT_RULES for each in kind.settings)
class ResultsSection(Section):
    pass


class CacheSection(Section):
    REQUIRED = ("ttl",)
    SHORT_FORMS = [{"type": "string"}, {"const": False}]

    ttl: s.Duration = 0
    """How long a reply is kept, such as 5m."""
    shared: s.Flag = False
    """Lets teams use each other's cached replies, and so learn what another has asked for."""

    @classmethod
    def expand(cls, node: Node) -> Node:
        if not isinstance(node, Scalar):
            return node
        is_off = s.TRUTHS.get(node.lower()) is False
        return Map(node.place, ttl=Scalar("0", node.place) if is_off else node)


class ScreenSection(Section):
    IS_SECRETIVE = True

    pattern: s.Pattern | None = None
    """A regular expression. A call is refused if it would send text that matches."""
    detect: s.Detectors | None = None
    """Kinds of text to refuse: any of `credentials`, `email` and `payment_card`."""


class TeamSection(Section):
    results: ResultsSection | None = None
    """Rules on the sites that can be asked for, and on what comes back."""
    limits: s.Names = ()
    """The limits that count these calls, by their names in the top-level `limits`."""
    screens: dict[s.Name, ScreenSection] = {}
    """Text that must not leave. Callers see a screen's name when it refuses them."""

    @classmethod
    def expand(cls, node: Node) -> Node:
        return Map(node.place) if is_null(node) else node


class EveryoneSection(TeamSection):
    roams: s.Flag = False
    """Beside a domain rule for everyone, a route's or tool's own `roams` needs this too."""


class RulesSection(TeamSection):
    fields: FieldSections | None = None
    """What may be sent: a list of names, or a mapping from name to rule."""
    page_content: s.Flag | None = None
    """With `true`, a call may make Firecrawl fetch pages. Otherwise none can."""
    pdf_pages: s.PdfPages | None = None
    """The most pages to read of each PDF, from 1 to 10000, or `any`. The default is 30 under a
    budget, and otherwise `any`."""
    cache: CacheSection | None = None
    """How long to reuse a reply, such as `5m`. `false` turns it off for a tool or a team."""


class EndpointSection(RulesSection):
    operation: Annotated[str, s.choice(*(each.name for each in OPERATIONS))] | None = None
    """What a REST route, or a tool with a name of your own, does."""
    reply: Annotated[str, s.choice(*_FORMS)] | None = None
    """`v2`, `v1`, `sources` or `text`. The default is `v2`, or `v1` on a path under `/v1/`."""
    teams: dict[s.Name, RulesSection] = {}
    """Rules that apply here to one team, by the team's name."""
    only_teams: s.Names | None = None
    """The teams that may call. Callers of another team, or of none, get 403."""
    private_hosts: s.Flag | None = None
    """With `true`, a URL may name a host that is not on the public internet."""
    roams: s.Flag | None = None
    """With `true`, you accept that calls can reach pages that your domain rules never see."""


class ToolSection(EndpointSection):
    description: s.Prose | None = None
    """Tells a model when to use the tool. The proxy adds the caller's limits to it."""
    auth: s.Names | None = None
    """Keeps the tool to some of the entries in its route's `auth`."""


class RouteSection(EndpointSection):
    REQUIRED = ("auth",)

    auth: s.Names = ()
    """Who may call: names from the top-level auth, or none."""
    tools: dict[str, ToolSection] | None = None
    """The tools of an MCP route, by name. A route has either this or `operation`."""
    upstream: s.Names | None = None
    """An upstream's name, or several to try in order. It is needed if the policy has several."""
    enabled: s.Switch = True
    """With `false`, the route is checked but not served."""
    key_in_path: s.Flag = False
    """Also serves the route at `/KEY/PATH`, for clients that cannot send a header. It takes API
    keys and passthrough keys, but no tokens."""
    resource: s.BaseUrl | None = None
    """What clients ask the issuer for, and what a token's `aud` must hold. The default is
    `public_url` followed by the route's path, with `{id}` written as `%7Bid%7D`."""
    audience: s.Audiences | None = None
    """Values of `aud` to accept in place of the resource. `any` also admits tokens that the issuer
    made for unrelated services."""
    scopes: s.Scopes = ()
    """A token needs all of these scopes. No scope implies another."""
    advertised_scopes: s.Scopes | None = None
    """What clients are told to ask the issuer for; tokens are not checked against it. The default
    is `scopes`. With neither, an issuer may refuse to sign a user in."""


class UpstreamSection(Section):
    REQUIRED = ("url",)

    url: s.BaseUrl = "http://invalid"
    """Where Firecrawl is, such as https://api.firecrawl.dev."""
    api_key: s.UpstreamKey = ""
    """The Firecrawl key. A `{file:}` is read for each call, so a new key needs no reload."""
    api: Annotated[str, s.choice("v2", "v1")] = "v2"
    """The API that the server speaks. With `v1`, searches go to `/v1/search`, and a rule that could
    send something newer is an error. Callers still get their route's format."""
    omit: s.Names = ()
    """Fields to leave out of every search, for a server that does not know them. Firecrawl's
    default then applies, and `check` warns of each rule that this lifts."""
    timeout: s.Duration | None = None
    """The deadline of a call here, from DNS to the last retry. The default is 65s, and 125s to read
    a paper."""
    ca_file: s.File | None = None
    """A PEM file of authorities to trust in place of the system's. Verification is always on."""
    retries: s.Count = 2
    """Further attempts after a 429, if this is the route's last upstream."""
    limits: s.Names = ()
    """Limits that count every request sent here, retries included and cache hits not."""
    caller_keys: s.Flag = False
    """Lets a caller's own Firecrawl key be sent here."""


class KeySection(Section):
    sha256: s.Digests = ()
    """The digest that `firescreen key` prints, or a list of them while you rotate a key."""
    secret: s.Secret = ""
    """The key itself, in place of a digest. An empty one lets nobody in."""
    team: s.Name | None = None
    """The caller's team, which selects its rules and limits."""
    expires: s.Moment | None = None
    """The first moment at which the key is refused. A bare date means 00:00 UTC."""
    users: s.Flag = False
    """Marks a service, such as a chat application, that names the end user of each call."""


class KeysFile(Section):
    keys: dict[s.Name, KeySection] = {}
    """For `api_key`: each caller's name, with its key."""


class AuthSection(KeysFile):
    REQUIRED = ("mode",)

    mode: Annotated[str, s.choice("api_key", "jwt", "introspection", "passthrough")] | None = None
    """One of api_key, jwt, introspection or passthrough."""
    keys_file: s.File | None = None
    """For `api_key`: a YAML file of the same lines as `keys`, with no `keys:` above them."""
    issuer: s.ExactUrl = ""
    """For `jwt` and `introspection`: the issuer, exactly as in a token's `iss`."""
    jwks_url: s.ExactUrl | None = None
    """For `jwt`: the signing keys. By default they are found through the issuer's OpenID or RFC
    8414 document."""
    scope_claim: s.Names = ("scope", "scp")
    """The claims that hold a token's scopes, as a list or as text with spaces."""
    endpoint: s.ExactUrl | None = None
    """For `introspection`: the RFC 7662 endpoint. By default it is found through the issuer."""
    client_id: s.Secret = ""
    """For `introspection`: the name with which the proxy signs in there, by HTTP Basic."""
    client_secret: s.Secret = ""
    """For `introspection`: the password that goes with `client_id`."""
    bearer: s.Secret = ""
    """For `introspection`: a bearer secret, in place of `client_id` and `client_secret`."""
    cache: s.Duration = 60
    """For `introspection`: how long a good token is trusted without asking again, though never past
    its `exp`. With 0, the issuer is asked every time."""
    upstream_key_claim: s.Name | None = None
    """For `introspection`: a claim that holds the caller's own Firecrawl key. Every token must then
    have it, and the upstream needs `caller_keys: true`."""
    team_claim: s.Name | None = None
    """The claim that names a token's teams. A dotted name reaches into objects."""
    teams: s.Names = ()
    """The first of these that `team_claim` holds is the caller's team. Other tokens get 403."""
    prefix: s.Name = "fc-"
    """For `passthrough`: a credential that starts with this is sent upstream."""


class LimitSection(Section):
    rate: s.Amount | None = None
    """Calls in any period of that length: `N/second`, `N/minute`, `N/hour` or `N/day`."""
    concurrent: s.Amount | None = None
    """Calls at an upstream at once. Each holds one of this many slots."""
    credits: s.Amount | None = None
    """A budget: `N/day` or `N/month`, in UTC. It needs a `store`."""
    jobs: s.Amount | None = None
    """Jobs running at once. It needs a `store`, and other calls ignore it."""
    per: Annotated[str, s.choice("caller", "user", "team", "ip", "all")] = "caller"
    """Who shares one counter: each `caller`, `user`, `team` or `ip`, or `all`. A caller with no
    team, or no user, has a counter to itself."""
    overrides: dict[s.Name, s.Amount] = {}
    """Another figure for a `TEAM` under `per: team`, or for an `ENTRY/CALLER` under `per: caller`
    or `per: user`. A bare number keeps the period."""
    top_ups: dict[s.Name, TopUpSection] = {}
    """More credits until a date, for a `TEAM`, an `ENTRY/CALLER` or `all`. Under `per: user`, each
    user of that caller gets them."""
    wait: s.Duration = 0
    """How long a call queues for a full limit before it is refused."""
    resets_on: s.Size = 1
    """The first day of a billing month, from 1 to 31. A shorter month uses its last day."""


class TestSection(Section):
    REQUIRED = ("name", "route")

    name: s.Prose = ""
    """What the test shows."""
    route: s.Name = ""
    """The path that it calls."""
    tool: s.Name | None = None
    """The tool that it calls, on an MCP route."""
    team: s.Name | None = None
    """The caller's team. Without it, the caller has none."""
    send: s.Value = None
    """The request's fields. A test of `hits` alone needs none."""
    refused: Annotated[str, s.choice(*STATUSES)] | None = None
    """The error code with which the request must be refused."""
    sends: s.Value = None
    """All that must go to the first upstream, with what the proxy adds. Leave out an added
    `timeout`, and the cap on PDFs that a budget implies. For a GET, its parameters and `id`."""
    hits: s.Urls | None = None
    """The URLs of a made-up reply. With a `send`, its `limit` and domains apply to them too."""
    keeps: s.Urls | None = None
    """Those of `hits` that the caller must get, in order. Write `[]` for none."""


class TlsSection(Section):
    REQUIRED = ("cert", "key")

    cert: s.File | None = None
    """A PEM file with the certificate chain."""
    key: s.File | None = None
    """A PEM file with the private key."""


class StoreSection(Section):
    path: s.File | None = None
    """An SQLite file, for one machine."""
    url: s.RedisUrl | None = None
    """A Redis or Valkey server, in place of `path`, for replicas."""


class AuditSection(Section):
    queries: s.Flag = False
    """With `true`, audit lines hold the query and the body that was sent upstream."""


class PolicySection(Section):
    """A firescreen policy."""

    REQUIRED = ("version", "upstreams", "routes")

    version: s.Version = 1
    """Write version: 1."""
    listen: s.Listener = Address("127.0.0.1", 8080)
    """Where routes are served: `HOST:PORT` or `unix:PATH`. Port 0 takes a free port."""
    tls: TlsSection | None = None
    """Serves the routes over HTTPS."""
    admin: s.Listener = Address("127.0.0.1", 8081)
    """Where the console and the metrics are served."""
    admin_token: s.Secret = ""
    """The bearer token of the admin listener. It is required if `admin` is not on loopback."""
    public_url: s.BaseUrl | None = None
    """Where clients reach the proxy. Routes that take OAuth tokens need it."""
    allowed_origins: s.Origins = frozenset()
    """Web pages that may call, as `scheme://host` with no wildcard."""
    trusted_proxies: s.Networks = ()
    """Networks, such as `10.0.0.0/8`, whose `X-Forwarded-For` is believed."""
    memory: s.Memory = 512 << 20
    """The most memory that the process takes, at least 448MiB. More lets more large calls run."""
    store: StoreSection | None = None
    """Where spent credits and jobs are kept. Budgets and jobs need one."""
    alerts: AlertsSection | None = None
    """A webhook that hears of budgets as they run out."""
    audit: AuditSection | None = None
    """What audit lines hold."""
    shadow: s.File | None = None
    """A candidate policy that judges each call too, and changes nothing."""
    upstreams: dict[s.Name, UpstreamSection] = {}
    """A name for each Firecrawl server, with its url."""
    auth: dict[s.Name, AuthSection] = {}
    """The ways to identify a caller. Each entry has a name, by which routes admit it."""
    everyone: EveryoneSection | None = None
    """Results, limits and screens for every call. Nothing can loosen them."""
    teams: dict[s.Name, TeamSection] = {}
    """Results, limits and screens that follow a team to every route and tool."""
    limits: dict[s.Name, LimitSection] = {}
    """Rates, slots and budgets, by name. One counts only where a `limits` list names it."""
    routes: dict[str, RouteSection] = {}
    """Each path that is served, with its auth and rules."""
    tests: tuple[TestSection, ...] = ()
    """Example requests and their outcomes. A policy that fails one does not load."""

    @classmethod
    def expand(cls, node: Node) -> Node:
        if isinstance(node, Map):
            for key in [key for key in node if key.startswith("x-")]:
                del node[key]  # Such a key only holds anchors.
        return node


class _SchemaForEditors(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Defaults are held in their parsed form, which is not what one would type."""
        return self.generate_inner(schema["schema"])

    nullable_schema = default_schema


def json_schema() -> dict[str, Any]:
    schema = PolicySection.model_json_schema(schema_generator=_SchemaForEditors)
    return {"$schema": _SchemaForEditors.schema_dialect, **schema, "patternProperties": {"^x-": {}}}
