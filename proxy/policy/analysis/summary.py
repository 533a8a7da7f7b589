"""What a policy lets through, per route, tool and team. It holds no secret."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from proxy.errors import listing
from proxy.firecrawl.kinds import URL
from proxy.policy.analysis import reach
from proxy.policy.analysis.dearest import worst_case
from proxy.policy.auth import ANONYMOUS, Auth, KeyAuth, PassthroughAuth
from proxy.policy.limits import Budget, Limit
from proxy.policy.model import Endpoint, Everyone, Policy, Route, Rules
from proxy.policy.problems import Problem
from proxy.policy.rules.lists.domain_list import size_of
from proxy.policy.rules.results.domains import DomainRule
from proxy.policy.rules.sendable import can_roam

Teams = set[str | None]  # None stands for the callers who have no team


class Row(Struct, kw_only=True):
    route: str
    tool: str | None
    team: str | None  # None stands for every caller without a row of their own
    operation: str
    callers: list[str]
    fields: list[str]
    fetches_pages: bool
    highlights: bool
    sites: str | None  # that callers can name
    roams: bool  # whether pages can be reached or delivered that domain rules never see
    pdf_pages: int | None
    starts_job: bool
    bound: str | None  # what is sent to limit a job whose caller sets no limit
    list_price: int
    worst_case: int  # the ceiling or, where there is none, the list price
    has_ceiling: bool
    limits: list[str]
    domains: list[str]
    screens: list[str]
    cache: str | None
    upstreams: list[str]
    notes: list[str]


class Summary(Struct):
    rows: list[Row]
    warnings: list[Problem]


def summarise(policy: Policy) -> Summary:
    teams = reach.teams_by_entry(policy)
    rows: list[Row] = []
    warnings = set(policy.warnings)
    listed: dict[Limit, list[Endpoint]] = defaultdict(list)
    for route in policy.routes.values():
        for endpoint in route.endpoints:
            admitted = _admitted(route, endpoint, teams)
            for team, members in _teams_by_row(endpoint, admitted):
                callers = _callers_in(members, route, endpoint, teams)
                rules = endpoint.rules_for(next(iter(members)))
                rows.append(row := _row(endpoint, team, callers, rules))
                if team is None and endpoint.only_teams is not None:
                    row.notes.insert(0, f"only for the teams {listing(sorted(members, key=str))}")
                for limit in _limits(endpoint, rules):
                    listed[limit].append(endpoint)
                idle_rules = _idle_rules(endpoint, row, rules, policy.everyone)
                warnings.update(Problem(endpoint.place, text) for text in idle_rules)
            idle = [team for team in endpoint.teams if team not in admitted]
            if idle or not admitted:
                who = f"of {listing(idle)} " if admitted else ""
                warnings.add(Problem(endpoint.place, f"no caller {who}can reach {endpoint.label}"))
    return Summary(rows, sorted({*warnings, *_idle_job_limits(listed)}))


def _admitted(route: Route, endpoint: Endpoint, teams: dict[str, Teams]) -> Teams:
    present = reach.teams_at(route, teams, endpoint)
    # This spares asking `admits` about every team of the policy on every route.
    if endpoint.only_teams is not None:
        present = present.intersection(endpoint.only_teams)
    return set(filter(endpoint.admits, present))


def _teams_by_row(endpoint: Endpoint, admitted: Teams) -> Iterator[tuple[str | None, Teams]]:
    """A team with rules of its own has a row of its own. The others share the first row."""
    special = sorted((endpoint.teams.keys() | endpoint.everywhere.keys()) & admitted, key=str)
    if others := admitted.difference(special):
        yield None, others
    for team in special:
        yield team, {team}


def _callers_in(
    members: Teams, route: Route, endpoint: Endpoint, teams: dict[str, Teams]
) -> list[str]:
    """Words for each way in which a member of these teams can get in."""
    callers = [
        _callers(entry, route)
        for entry in route.auth
        if endpoint.admits_entry(entry.name) and not members.isdisjoint(teams[entry.name])
    ]
    if None in members and route.anonymous and endpoint.admits_entry(ANONYMOUS):
        callers.append("anyone, with no credential")
    return callers


def _row(endpoint: Endpoint, team: str | None, callers: list[str], rules: Rules) -> Row:
    limits = reach.binding(endpoint, _limits(endpoint, rules))
    fetches_pages = reach.fetches_pages(endpoint, rules)
    price, operation = worst_case(endpoint, rules), endpoint.operation
    return Row(
        route=endpoint.path,
        tool=endpoint.tool,
        team=team,
        operation=endpoint.operation.name,
        callers=callers,
        fields=[name for name, rule in rules.fields.items() if rule.sends],
        fetches_pages=fetches_pages,
        highlights=reach.quotes_pages(endpoint, rules),
        sites=reach.sites(endpoint, rules),
        roams=can_roam(operation, rules.fields) is not None,
        pdf_pages=reach.pdf_pages(endpoint, rules),
        starts_job=operation.job is not None,
        bound=_bound(endpoint, rules),
        list_price=price.list_price,
        worst_case=price.credits,
        has_ceiling=price.ceiling is not None,
        limits=[_limit(limit, team) for limit in dict.fromkeys(limits)],
        domains=_domains(rules.results[DomainRule]),
        screens=[*map(str, rules.screens.each)] if rules.screens else [],
        cache=str(rules.cache) if rules.cache else None,
        upstreams=[upstream.name for upstream in endpoint.upstreams],
        notes=list(_notes(endpoint, rules, fetches_pages, price.ceiling is not None)),
    )


def _limits(endpoint: Endpoint, rules: Rules) -> list[Limit]:
    return [*rules.limits, *(limit for each in endpoint.upstreams for limit in each.limits)]


def _bound(endpoint: Endpoint, rules: Rules) -> str | None:
    kind = endpoint.operation.job
    if kind is None or kind.bound is None:
        return None
    rule = rules.fields.get(kind.bound)
    if rule and rule.is_demanded:
        return f"the caller must give a {kind.bound}"
    sent = (rule and rule.fallback) or endpoint.signature.supplied[kind.bound]
    is_open = kind.bound in rules.fields.open()
    return f"{kind.bound} {sent}" + ", unless the caller gives another" * is_open


def _idle_job_limits(listed: dict[Limit, list[Endpoint]]) -> Iterator[Problem]:
    for limit, endpoints in listed.items():
        if not any(reach.binding(each, [limit]) for each in endpoints):
            message = f"{limit.name} does nothing, since nothing that it applies to starts a job"
            yield Problem(endpoints[0].place, message)


def _domains(rule: DomainRule) -> list[str]:
    verbs = (("allows", rule.allow), ("denies", rule.deny))
    return [f"{verb} {size_of(each)}" for verb, lists in verbs for each in lists]


def _limit(limit: Limit, team: str | None) -> str:
    others = limit.overrides if team is None or limit.per != "team" else {}
    more = f" ({listing((f'{who}: {each}' for who, each in others.items()), 3)})" if others else ""
    top_ups = [
        f"{each} for {who}"
        for who, each in limit.top_ups_now().items()
        if team is None or limit.per != "team" or who == team
    ]
    more += f", and {listing(top_ups, 3)}" if top_ups else ""
    return f"{limit.name}: {limit.describe(limit.figure_for(team))}{more}"


def _callers(entry: Auth, route: Route) -> str:
    if isinstance(entry, KeyAuth):
        more = f" (with end users: {listing(entry.services, 3)})" if entry.services else ""
        return f"{entry.name}: API keys{more}"
    if isinstance(entry, PassthroughAuth):
        return f"{entry.name}: open to whoever the upstream accepts"
    audience = "any audience" if route.audience is None else listing(sorted(route.audience))
    scopes = f", scopes {listing(sorted(route.scopes))}" if route.scopes else ""
    return f"{entry.name}: tokens for {audience}{scopes}"


def _notes(
    endpoint: Endpoint, rules: Rules, fetches_pages: bool, has_ceiling: bool
) -> Iterator[str]:
    domains = rules.results[DomainRule]
    operation = endpoint.operation
    if fetches_pages and domains.is_set() and reach.sites(endpoint, rules) is None:
        yield "domain rules filter replies only: a removed page was still fetched and paid for"
    if operation.job and operation.shape.has_urls and domains.is_set():
        yield "a page that ends on a ruled-out host is removed, but was still fetched and paid for"
    for name, each in rules.fields.items():
        is_priced = operation.bills_pages and each.field.kind is URL and each.field.many
        if is_priced and each.action == "allow" and not each.list_constraints:
            yield f"only the size of a request bounds {name}; max_items bounds it further"
    if not has_ceiling and reach.reads_pdfs(endpoint, rules):
        if not reach.can_cap_pdfs(endpoint):
            yield "a PDF is billed by the page, and a v1 upstream cannot cap that"
        elif endpoint.pdf_cap(rules) is None:
            yield "a PDF is billed by the page; pdf_pages caps that"
    for name, key in endpoint.operation.bindings:
        is_steered = (rule := rules.fields.get(name)) is not None and rule.is_always_sent
        if key == "allow_domains" and domains.allow and not is_steered:
            yield f"allow_domains with no {name} pays for hits that it then removes"


def _idle_rules(endpoint: Endpoint, row: Row, rules: Rules, everyone: Everyone) -> Iterator[str]:
    where = endpoint.label + (f" for {row.team}" if row.team else "")
    if rules.page_content and not row.fetches_pages:
        yield f"page_content does nothing on {where}, since no rule lets a format through"
    if not (row.tool or endpoint.teams):  # else they may be meant for another tool or team
        operation = endpoint.operation
        # A rule for everyone is meant for the other routes too.
        for each in (r for r in endpoint.base.results.each if r not in everyone.rules.results.each):
            judges_urls = isinstance(each, DomainRule) and any(
                rule.field.kind is URL for _, rule in rules.urls.fields
            )
            warning = each.why_idle(operation, row.fetches_pages, row.route)
            if warning and not judges_urls:
                yield warning
    for limit in rules.limits:
        if isinstance(limit, Budget) and limit.figure_for(row.team).amount < row.list_price:
            yield f"the dearest call on {where} ({row.list_price} credits) never fits {limit.name}"
    for rule in rules.fields.by_name.values():
        drops_urls = rule.field.kind is URL and rule.field.many
        if rule.otherwise != "reject" and not (rule.is_constrained or drops_urls):
            yield f"otherwise does nothing for {rule.name} on {where}, since it has no constraint"
