"""Rules under `everyone` bind every call, and nothing loosens them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.policy.analysis.diff.policy import diff
from proxy.policy.analysis.summary import summarise
from tests.policy.building import HEAD, KEYS, compiled, errors, route, verdict
from tests.support.upstream import hits

DOMAINS = ("a.test", "www.a.test", "b.test", "c.test", "test")
HOSTS = ("a.test", "www.a.test", "x.www.a.test", "b.test", "c.test", "d.example")
WORDS = ("alpha", "beta", "gamma")
LIMITS = ("one", "two", "three")
TEAMS = ("red", "blue")


def some(values, least=0):
    return st.lists(st.sampled_from(values), min_size=least, max_size=3, unique=True)


ADDED = {
    "results": st.fixed_dictionaries(
        {},
        optional={
            "allow_domains": some(DOMAINS),
            "deny_domains": some(DOMAINS),
            "max": st.integers(1, 7),
            "max_chars": st.integers(1, 7),
        },
    ),
    "limits": some(LIMITS),
    # Few names, so that one layer often takes the name of another's screen.
    "screens": st.dictionaries(
        st.sampled_from("st"), st.fixed_dictionaries({"pattern": st.sampled_from(WORDS)})
    ),
}
ADDS = st.fixed_dictionaries({}, optional=ADDED)


def teams(**more):
    return st.dictionaries(st.sampled_from(TEAMS), st.fixed_dictionaries({}, optional=ADDED | more))


def endpoint(operation, field):
    fields = st.sampled_from([[field], {field: {"max_length": 99}}])
    return st.fixed_dictionaries(
        {"operation": st.just(operation), "fields": fields, "page_content": st.just(True)},
        optional=ADDED
        | {"teams": teams(fields=fields), "private_hosts": st.booleans(), "roams": st.booleans()},
    )


@st.composite
def policies(draw):
    keys = {team: {"secret": team, "team": team} for team in TEAMS}
    search, scrape, auth = (
        endpoint("search", "query"),
        endpoint("scrape", "url"),
        {"auth": ["a", "none"]},
    )
    mcp = draw(ADDS) | {"teams": draw(teams()), "tools": {"q": draw(search), "u": draw(scrape)}}
    return {
        "version": 1,
        "upstreams": {"main": {"url": "http://127.0.0.1:1"}},
        "auth": {"a": {"mode": "api_key", "keys": keys}},
        "limits": {name: {"rate": "5/day"} for name in LIMITS},
        "everyone": draw(st.fixed_dictionaries(ADDED)),
        "teams": draw(teams()),
        "routes": {"/q": draw(search) | auth, "/u": draw(scrape) | auth, "/mcp": mcp | auth},
    }


def passes(host, results):
    def is_on(domains):
        return any(f".{host}".endswith(f".{domain}") for domain in domains)

    return not is_on(results.get("deny_domains", ())) and is_on(
        results.get("allow_domains", [host])
    )


@settings(max_examples=60)
@given(policies())
def test_no_route_tool_or_team_can_loosen_a_rule_for_everyone(written):
    policy, everyone = compiled(written), written["everyone"]
    results = everyone["results"]
    web = [{"url": f"https://{host}/", "markdown": "m" * 9} for host in HOSTS]
    body = json.dumps({"success": True, "data": {"web": web}}).encode()
    for endpoint in (each for served in policy.routes.values() for each in served.endpoints):
        shape, is_search = (
            endpoint.operation.shape,
            "q" in (endpoint.path[1:], endpoint.tool),
        )
        for team in (None, *TEAMS):
            rules = endpoint.rules_for(team)
            limits = [limit.name for limit in rules.limits]
            assert [limits.count(name) for name in everyone["limits"]] == [1] * len(
                everyone["limits"]
            )

            def code_for(text, endpoint=endpoint, team=team, is_search=is_search):
                request = {"query" if is_search else "url": text}
                return verdict(policy, request, endpoint.path, endpoint.tool, team).code

            for screen in everyone["screens"].values():
                assert code_for(f"https://a.test/{screen['pattern']}") == "TEXT_NOT_ALLOWED"
            if not is_search:
                for host in (host for host in HOSTS if not passes(host, results)):
                    assert code_for(f"https://{host}/") == "URL_NOT_ALLOWED"
                continue
            reply = json.loads(shape.render(rules.results.apply(shape.read(body), {}), "v2"))
            kept = reply["data"].get("web", [])
            assert len(kept) <= results.get("max", 99)
            assert all(passes(hit["url"][8:-1], results) for hit in kept)
            assert all(len(hit["markdown"]) <= results.get("max_chars", 99) for hit in kept)


def test_a_limit_that_every_list_names_counts_once_and_binds_every_route(serve, upstream):
    proxy = serve("""
        version: 1
        upstreams: {firecrawl: {url: {env: UPSTREAM}, limits: shared}}
        auth: {agents: {mode: api_key, keys: {ann: {secret: k, team: red}}}}
        limits: {shared: {rate: 3/day}}
        everyone: {limits: shared, results: {deny_domains: bad.test}}
        teams: {red: {limits: shared}}
        routes:
          /v2/search: {operation: search, auth: agents, fields: [query], limits: shared}
          /bare: {operation: search, auth: agents, fields: [query]}
    """)
    upstream.answer(hits("https://bad.test/", "https://a.test/"))
    replies = [proxy.search(path, key="k") for path in ("/bare", "/v2/search") * 2]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert [hit["url"] for hit in replies[0].json()["data"]["web"]] == ["https://a.test/"]


def acting(everyone, own=""):
    policy = route("url: allow, actions: allow", f"page_content: true, {own}", "scrape")
    return f"{policy}everyone: {{{everyone}}}\n"


DENY = "results: {deny_domains: bad.test}"


@pytest.mark.parametrize(
    ("everyone", "own", "advice"),
    [
        (DENY, "", "add roams: true both here and under everyone"),
        (DENY, "roams: true", "add roams: true under everyone too"),
        (f"{DENY}, roams: false", "roams: true", "add roams: true under everyone too"),
        (f"{DENY}, roams: true", "", "add roams: true to accept"),
        (f"{DENY}, roams: true", "roams: true", None),
        ("results: {max: 3}", f"{DENY}, roams: true", None),
        ("results: {max: 3}", "", None),
    ],
)
def test_a_route_alone_cannot_let_pages_past_everyones_domains(everyone, own, advice):
    found = errors(acting(everyone, own))
    assert [advice in message for _, message in found] == [True] * bool(advice), found


def test_a_team_cannot_bring_in_a_field_that_roams():
    own = "page_content: true, roams: true, teams: {red: {fields: [actions]}}"
    [(_, message)] = errors(
        route("url: allow", own, "scrape", auth="agents") + f"everyone: {{{DENY}}}"
    )
    assert "under everyone" in message


@pytest.mark.parametrize("key", ["fields", "page_content", "cache", "private_hosts", "only_teams"])
def test_everyone_takes_only_what_adds_up(key):
    [(_, message)] = errors(route("query: allow") + f"everyone: {{{key}: true}}")
    assert message.startswith(f"unknown key {key}")


def test_a_rule_for_everyone_may_have_nothing_to_do_on_some_route():
    results = "results: {deny_domains: bad.test, max_chars: 9}"
    papers = route("query: allow", operation="papers")
    assert summarise(compiled(f"{papers}everyone: {{{results}}}")).warnings == []
    own = route("query: allow", "results: {deny_domains: a.test}", "papers")
    assert len(summarise(compiled(f"{own}everyone: {{{results}}}")).warnings) == 1


RULES = f"{DENY}, limits: slow, screens: {{s: {{detect: email}}}}"
TOP = f"{HEAD}{KEYS}limits: {{slow: {{rate: 5/day}}}}\n"


def two_routes(first, second, everyone=""):
    each = "operation: search, auth: agents, fields: [query]"
    routes = f"routes: {{/a: {{{each}, {first}}}, /b: {{{each}, {second}}}}}"
    return compiled(f"{TOP}everyone: {{{everyone}}}\n{routes}")


def test_diff_shows_who_gains_when_a_rule_leaves_everyone():
    old = two_routes("", "", RULES)
    assert diff(old, two_routes(RULES, RULES)) == []
    changes = diff(old, two_routes(RULES, ""))
    assert [(each.widens, each.where) for each in changes] == [(True, "/b")] * 3
    [change] = diff(old, two_routes("", "", f"{RULES}, roams: true"))
    assert (change.widens, change.what) == (True, "everyone: roams is now true")
