"""API keys, and callers' own Firecrawl keys."""

import hashlib
import http.client
import time
from datetime import UTC, datetime

import pytest

from tests.auth.support import HEAD, audited, outcome, serving
from tests.support.programs import until
from tests.support.upstream import response


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()


POLICY = (
    HEAD
    + f"""
auth:
  keys:
    mode: api_key
    keys:
      bot: {{sha256: [{digest("old")}, {digest("new").upper()}], team: support}}
      notebook: {{secret: {{env: NOTEBOOK_KEY}}, expires: 2999-01-01}}
      gone: {{secret: fc-expired, expires: 2020-01-01}}
      empty: {{secret: {{env: UNSET_KEY, default: ""}}}}
      empty-digest: {{sha256: {digest("")}}}
  others: {{mode: api_key, keys: {{bot: {{secret: fc-other}}}}}}
  own: {{mode: passthrough}}
  acme: {{mode: passthrough, prefix: acme_}}
routes:
  /a: {{<<: *search, auth: keys}}
  /both: {{<<: *search, auth: [keys, others]}}
  /in/path: {{<<: *search, auth: [keys, own, none], key_in_path: true}}
  /own: {{<<: *search, auth: [own, acme, keys]}}
  /open: {{<<: *search, auth: none}}
"""
)
FILED = (
    HEAD
    + """
auth: {keys: {mode: api_key, keys_file: ../keys.yaml}}
routes: {/a: {<<: *search, auth: keys}}
"""
)
BEARER, KEY, FIRECRAWL_KEY = "Authorization", "X-Api-Key", "X-Firecrawl-Api-Key"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with serving(tmp_path_factory, POLICY, NOTEBOOK_KEY="a/b c") as proxy:
        yield proxy


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/a", [(BEARER, "Bearer old")], "keys/bot"),
        ("/a", [(BEARER, "bEARER  new")], "keys/bot"),
        ("/a", [(KEY, "new")], "keys/bot"),
        ("/a", [(FIRECRAWL_KEY, "a/b c")], "keys/notebook"),
        ("/a", [(BEARER, "Bearer new"), (KEY, "new"), (FIRECRAWL_KEY, "new")], "keys/bot"),
        ("/a", [(BEARER, "Bearer"), (KEY, ""), (FIRECRAWL_KEY, "new")], "keys/bot"),
        ("/a", [(BEARER, "Basic YTpi"), (KEY, "new")], "keys/bot"),
        ("/a", [(BEARER, "Bearer old"), (KEY, "new")], 400),
        ("/a", [(KEY, "new"), (FIRECRAWL_KEY, "junk")], 400),
        ("/a", [(BEARER, "Bearer new"), (BEARER, "Bearer junk")], 400),
        ("/a", [(KEY, "junk"), (KEY, "new")], 400),
        ("/a", [], 401),
        ("/a", [(BEARER, "new")], 401),
        ("/a", [(BEARER, "Basic new")], 401),
        *(
            ("/a", [(KEY, key)], 401)
            for key in ("", "NEW", "ne", "newer", digest("new"), "fc-expired", "fc-other", b"\xff")
        ),
        ("/both", [(KEY, "fc-other")], "others/bot"),
        ("/new/in/path", [], "keys/bot"),
        ("//a%2Fb%20c/in/path/", [], "keys/notebook"),
        ("/new/in/path", [(KEY, "new")], "keys/bot"),
        ("/new/in/path", [(KEY, "old")], 400),
        ("/junk/in/path", [], 401),
        ("/fc-a%0D%0AX:b/in/path", [], 401),
        ("/new/a", [], 404),
        ("/in/path", [(KEY, "new")], "keys/bot"),
        ("/in/path", [], "none/127.0.0.1"),
        ("/in/path", [(KEY, "junk")], 401),
        ("/in/path", [(KEY, "fc-expired")], 401),
        ("/in/path", [(BEARER, "Basic YTpi")], 401),
        ("/in/path", [(BEARER, "Basic YTpi"), (BEARER, "")], 401),
        ("/open", [(BEARER, "Bearer new"), (KEY, "junk")], "none/127.0.0.1"),
        *(
            ("/own", [(KEY, key)], 401)
            for key in ("junk", "FC-1", "fc-expired", "fc-other", "fc-a b", b"fc-\xe9")
        ),
    ],
    ids=lambda value: str(value)[:60],
)
def test_who_is_calling(proxy, path, headers, expected):
    proxy.upstream.seen.clear()
    reply = proxy.http.post(proxy.url + path, json={"query": "q"}, headers=headers)
    assert outcome(proxy, reply) == expected
    sent = [request.headers["authorization"] for request in proxy.upstream.seen]
    assert sent == ["Bearer fc-ours"] * reply.is_success


@pytest.mark.parametrize("value", ["Bearer ", "Bearer    ", "Bearer \t"])
def test_a_blank_credential_matches_no_key(proxy, value):
    connection = http.client.HTTPConnection(*proxy.address)  # httpx will not send these
    connection.request("POST", "/a", '{"query": "q"}', {BEARER: value})
    assert connection.getresponse().status == 401
    connection.close()


def test_a_key_gives_its_team(proxy):
    assert audited(proxy, proxy.search("/a", key="old"))["team"] == "support"


def test_a_route_without_oauth_has_a_plain_challenge_and_no_metadata(proxy):
    reply = proxy.search("/a")
    assert reply.json()["code"] == "UNAUTHENTICATED"
    assert reply.headers["WWW-Authenticate"] == 'Bearer realm="firescreen"'
    assert proxy.http.get("/.well-known/oauth-protected-resource/a").status_code == 404


@pytest.mark.parametrize(
    ("path", "header", "entry", "key"),
    [
        ("/own", "fc-1", "own", "fc-1"),
        ("/own", "acme_2", "acme", "acme_2"),
        ("/fc-3/in/path", None, "own", "fc-3"),
    ],
)
def test_a_caller_s_own_key_goes_upstream_in_place_of_ours(proxy, path, header, entry, key):
    assert outcome(proxy, proxy.search(path, key=header)) == f"{entry}/{digest(key)[:32]}"
    assert proxy.upstream.seen[-1].headers["authorization"] == f"Bearer {key}"


def test_the_upstream_s_refusal_of_a_caller_s_own_key_is_their_401(proxy):
    proxy.upstream.answer(response({"success": False, "error": "Unauthorized"}, 401))
    assert proxy.search("/own", key="fc-revoked").status_code == 401


def test_a_keys_file_rotates_and_expires_keys_while_serving(serve, tmp_path):
    def publish(text):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(tmp_path / "keys.yaml")

    def statuses():
        return [proxy.search("/a", key=key).status_code for key in ("old", "new")]

    publish("bot: {secret: old}")
    proxy = serve(FILED)
    assert statuses() == [200, 401]
    publish(f"bot: {{sha256: [{digest('old')}, {digest('new')}]}}")
    until(lambda: statuses() == [200, 200])
    publish("bot: {sha256: torn")
    until(lambda: "reload refused" in proxy.log)
    assert statuses() == [200, 200]
    expires = datetime.fromtimestamp(time.time() + 3, UTC)
    publish(f"bot: {{secret: new, expires: '{expires.isoformat()}'}}")
    until(lambda: statuses() == [401, 401])
    assert datetime.now(UTC) > expires
    assert "expired" in proxy.search("/a", key="new").json()["error"]
