"""Services that call for end users."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.auth.caller import Caller
from proxy.limits import memory
from proxy.limits.claim import claim_of, claim_on
from proxy.policy.analysis.diff.policy import diff
from proxy.policy.analysis.summary import summarise
from proxy.policy.limits import Rate
from proxy.policy.problems import InvalidPolicy
from proxy.policy.units import Figure
from tests.auth.support import audited, serving
from tests.support import jobs
from tests.surfaces.mcp.rpc import tool_call

POLICY = """
version: 1
store: {path: spend.db}
upstreams: {firecrawl: {url: {env: UPSTREAM, default: "http://127.0.0.1:1"}}}
auth:
  keys:
    mode: api_key
    keys:
      chat: {secret: chat, users: true}
      desk: {secret: desk, users: true, team: support}
      bot: {secret: bot}
limits:
  pace: {rate: 1/hour, per: user, overrides: {keys/desk: 2}}
  daily: {credits: 2/day, per: user}
x-pages: &pages
  page_content: true
  fields: {url: allow, profile: {fields: [name]}, formats: allow}
routes:
  /v2/search: {operation: search, auth: [keys, none], fields: [query]}
  /paced: {operation: search, auth: keys, fields: [query], limits: [pace]}
  /daily: {operation: search, auth: keys, fields: [query], limits: [daily]}
  /cached: {operation: search, auth: keys, fields: [query], cache: 5m}
  /v2/scrape: {<<: *pages, operation: scrape, auth: keys}
  /mcp:
    auth: keys
    tools:
      firecrawl_search: {fields: [query]}
      paced: {operation: search, description: d, fields: [query], limits: [pace]}
      read: {<<: *pages, operation: scrape, description: d}
"""
HEADER = "X-Firescreen-User"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with serving(tmp_path_factory, POLICY) as proxy:
        yield proxy


def post(proxy, path, body, key="chat", user=None):
    headers = {"X-Api-Key": key} | ({HEADER: user.encode()} if user else {})
    return proxy.http.post(path, json=body, headers=headers)


@pytest.mark.parametrize(
    ("key", "header", "body", "user"),
    [
        ("chat", "ann", None, "ann"),
        ("chat", None, "ann", "ann"),
        ("chat", "ann", "bob", "ann"),
        ("chat", None, 42, "42"),
        ("chat", 'Zoë "<b>" \\', None, 'Zoë "<b>" \\'),
        ("chat", "山田\u3000太郎", None, "山田\u3000太郎"),
        ("chat", None, "فرخ\u200cنژند", "فرخ\u200cنژند"),
        ("chat", "u" * 256, None, "u" * 256),
        ("chat", None, "", None),
        ("bot", "ann", "bob", None),
        ("bot", "u" * 300, {"not": "a name"}, None),
        ("", "ann", "bob", None),
    ],
)
def test_only_a_service_names_a_user_and_none_is_sent(proxy, key, header, body, user):
    reply = post(proxy, "/v2/search", {"query": "q", "user": body}, key, header)
    assert reply.status_code == 200
    assert audited(proxy, reply).get("user") == user
    assert "X-Firescreen-Changed" not in reply.headers
    seen = proxy.upstream.seen[-1]
    assert "user" not in seen.json
    assert HEADER.lower() not in seen.headers


@pytest.mark.parametrize("name", ["u" * 257, "a\nb", "a\x00", ["ann"], True, 1.5, {}])
def test_a_body_with_a_bad_name_is_refused(proxy, name):
    reply = post(proxy, "/v2/search", {"query": "q", "user": name})
    assert (reply.status_code, reply.json()["code"]) == (400, "INVALID_VALUE")
    assert "user" not in audited(proxy, reply)


@pytest.mark.parametrize("names", [[b"u" * 257], [b"Zo\xeb"], [b"a\tb"], [b"ann", b"bob"]])
def test_a_header_with_a_bad_name_is_refused(proxy, names):
    headers = [("X-Api-Key", "chat"), *((HEADER, name) for name in names)]
    reply = proxy.http.post("/v2/search", json={"query": "q"}, headers=headers)
    assert (reply.status_code, audited(proxy, reply)["rule"]) == (400, "user")


@pytest.mark.parametrize(("path", "full"), [("/paced", 429), ("/daily", 402)])
def test_each_user_has_a_counter_and_so_has_a_caller_with_none(proxy, path, full):
    def status(key, user):
        return post(proxy, path, {"query": "q", "user": user}, key).status_code

    holders = [("chat", "ann"), ("chat", "Ann"), ("chat", None), ("desk", "ann"), ("bot", "x")]
    assert [status(*each) for each in holders] == [200] * 5
    overridden = 200 if path == "/paced" else full
    assert [status(*each) for each in holders] == [full, full, full, overridden, full]
    assert status("bot", "y") == full
    assert post(proxy, path, {"query": "q"}, user="ann").status_code == full


def test_over_mcp_the_header_names_the_user_of_every_call(proxy):
    batch = [tool_call("paced", number, query="q") for number in (1, 2)]
    reply = post(proxy, "/mcp", batch, user="mia")
    assert [each["result"].get("isError") for each in reply.json()] == [None, True]
    other = post(proxy, "/mcp", batch[0], user="max")
    assert audited(proxy, other)["status"] == 200
    lines = [each for each in proxy.audit() if each["request_id"] == reply.headers["X-Request-Id"]]
    assert [each["user"] for each in lines] == ["mia", "mia"]


def test_a_model_cannot_choose_its_user(proxy):
    reply = post(proxy, "/mcp", tool_call("firecrawl_search", query="q", user="ann"))
    line = audited(proxy, reply)
    assert (line["code"], line.get("user")) == ("FIELD_NOT_ALLOWED", None)


def test_one_user_cannot_reach_the_profile_or_tracked_changes_of_another(proxy):
    def names(key, user, name="work", path="/v2/scrape"):
        formats = ["markdown", {"type": "changeTracking", "tag": name}]
        body = {"url": "https://example.com/", "profile": {"name": name}, "formats": formats}
        post(proxy, path, tool_call("read", **body) if path == "/mcp" else body, key, user)
        sent = proxy.upstream.seen.pop().json
        return sent["profile"]["name"], sent["formats"][1]["tag"]

    anns = names("chat", "ann")
    assert anns == names("chat", "ann") == names("chat", "ann", path="/mcp")
    others = [
        names("chat", "bob"),
        names("chat", "bob", anns[0]),
        names("chat", "an", "nwork"),
        names("chat", None),
        names("chat", None, "/annwork"),
        names("desk", "ann"),
        names("bot", "ann"),
    ]
    for sent in zip(anns, *others, strict=True):
        assert len(set(sent)) == len(sent)


def test_a_job_belongs_to_the_user_that_its_body_named(serve, mock):
    proxy = serve(jobs.policy(mock()))
    job = jobs.Client(proxy, "chat").crawl(limit=1, user="ann")
    found = [jobs.Client(proxy, "chat", user).get(job).status_code for user in ("ann", "bob", None)]
    assert found == [200, 404, 200]


def test_users_share_a_cached_reply_only_where_callers_would(proxy):
    calls = [("chat", "ann"), ("chat", "bob"), ("chat", None), ("chat", "ann")]
    calls += [("desk", "ann"), ("desk", "bob")]
    found = [post(proxy, "/cached", {"query": "q"}, *each).headers["X-Cache"] for each in calls]
    assert found == ["miss", "miss", "miss", "hit", "miss", "hit"]


EACH_USER = Rate("pace", Figure(1, "hour"), "user", {}, 0, 1)
NAMES = st.lists(st.sampled_from(["a", "/", "%2F", "@user"]), min_size=1, max_size=3).map("".join)


@given(st.sets(st.tuples(NAMES, st.none() | NAMES), min_size=20))
def test_no_two_holders_have_one_name(pairs):
    claims = [claim_on(EACH_USER, f"keys/{key}", None, "", user) for key, user in pairs]
    owners = {Caller(f"keys/{key}", user=user).owner for key, user in pairs}
    assert len(owners) == len({claim.holder for claim in claims}) == len(pairs)
    assert all(claim_of(EACH_USER, claim.holder).counter == claim.counter for claim in claims)


def test_the_users_of_one_service_crowd_out_nobody_else():
    counters = memory.Memory()
    for number in range(memory.MAX_HOLDERS - 2):
        assert counters.take([claim_on(EACH_USER, "keys/chat", None, "", str(number))])
    calls = [("chat", "a"), ("chat", "b"), ("chat", "c"), ("desk", "a"), ("bot", None)]
    claims = [claim_on(EACH_USER, f"keys/{key}", None, "", user) for key, user in calls]
    assert [counters.take([each]) for each in claims] == [True, True, False, True, True]


def test_check_and_diff_name_the_services(load_text):
    old, new = load_text(POLICY), load_text(POLICY.replace("bot}", "bot, users: true}"))
    assert summarise(old).rows[0].callers[0] == "keys: API keys (with end users: chat, desk)"
    assert "bot now names end users" in json.dumps(diff(old, new), default=str)
    assert "bot no longer names end users" in json.dumps(diff(new, old), default=str)


def test_no_rule_can_send_the_user(load_text):
    with pytest.raises(InvalidPolicy, match="user names an end user, and is never sent"):
        load_text(POLICY.replace("url: allow", "url: allow, user: {type: string}"))
