import os
import socket
import ssl
import sys
import threading

import pytest
import trustme

from tests.support.operating import (
    ConfigMap,
    Load,
    Metrics,
    large_policy,
    limit_in_force,
    policy,
    reloaded_by,
    reloads,
    rename_into,
)
from tests.support.processes import Proxy, Served
from tests.support.programs import until
from tests.support.upstream import hits

KEYED = "auth: {agents: {mode: api_key, keys_file: keys.yaml}}\n"
FAILING_TEST = "tests: [{name: is strict, route: /v2/search, send: {query: q}, refused: FORBIDDEN}]"


def keys(*names):
    return "".join(f"{name}: {{secret: {name}}}\n" for name in names)


@pytest.fixture
def keyed(serve, tmp_path):
    (tmp_path / "keys.yaml").write_text(keys("old"))
    (tmp_path / "policy.yaml").write_text(policy(5, KEYED, "agents"))
    return serve(tmp_path / "policy.yaml")


def test_a_renamed_policy_is_applied(serve):
    proxy = serve(policy(5))
    before = proxy.admin("/policy").json()
    assert proxy.reload(policy(7))
    after = proxy.admin("/policy").json()
    assert limit_in_force(proxy) == 7
    assert (before["last_reload"], after["last_reload"]["ok"]) == (None, True)
    assert before["hash"] != after["hash"] == proxy.audit()[-1]["policy"]


def test_a_configmap_swap_applies_its_files_together(serve, tmp_path):
    def files(most, key):
        return {"policy.yaml": policy(most, KEYED, "agents"), "keys.yaml": keys(key)}

    volume = ConfigMap(tmp_path / "volume", files(5, "k5"))
    proxy = serve(volume.folder / "policy.yaml")
    for most in (6, 7):
        assert reloaded_by(proxy, volume.update, files(most, f"k{most}"))
        assert limit_in_force(proxy, key=f"k{most}") == most
        assert proxy.search(key=f"k{most - 1}").status_code == 401
    assert len(reloads(proxy)) == 2


def test_a_policy_written_in_place_waits_for_sighup(serve):
    proxy = serve(policy(5))
    proxy.path.write_text(policy(7))
    until(lambda: f"kill -HUP {proxy.process.pid}" in proxy.log)
    assert (limit_in_force(proxy), reloads(proxy)) == (5, [])
    assert reloaded_by(proxy, proxy.hang_up)
    assert limit_in_force(proxy) == 7


def test_watch_applies_a_policy_written_in_place(serve):
    proxy = serve(policy(5), "--watch")
    proxy.path.write_text(policy(7))
    until(lambda: limit_in_force(proxy) == 7)
    assert "written in place" not in proxy.log


def test_a_keys_file_follows_the_same_rules(keyed, tmp_path):
    def admitted():
        return [key for key in ("old", "new", "third") if keyed.search(key=key).is_success]

    assert reloaded_by(keyed, rename_into, tmp_path / "keys.yaml", keys("new"))
    assert admitted() == ["new"]
    (tmp_path / "keys.yaml").write_text(keys("third"))
    until(lambda: "keys.yaml was written in place" in keyed.log)
    assert admitted() == []  # one is revoked, and the other is not applied yet
    assert reloaded_by(keyed, keyed.hang_up)
    assert admitted() == ["third"]


def test_a_keys_file_swap_does_not_apply_a_half_written_policy(keyed, tmp_path):
    keyed.path.write_text(policy(50, KEYED, "agents"))
    assert reloaded_by(keyed, rename_into, tmp_path / "keys.yaml", keys("new"))
    assert limit_in_force(keyed, key="new") == 5


def test_a_file_that_arrives_after_its_policy_completes_the_reload(serve):
    proxy = serve(policy(5))
    assert not proxy.reload(policy(7, KEYED, "agents"))
    assert reloaded_by(proxy, rename_into, proxy.folder / "keys.yaml", keys("new"))
    assert limit_in_force(proxy, key="new") == 7


def test_a_deleted_policy_keeps_serving_until_it_is_back(serve):
    proxy = serve(policy(5))
    assert not reloaded_by(proxy, proxy.path.unlink)
    assert limit_in_force(proxy) == 5
    assert proxy.reload(policy(7))


def test_a_refused_reload_changes_nothing_and_says_why(serve):
    proxy = serve(policy(5, "store: {path: spend.db}"))
    authority = trustme.CA()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        proxy.folder / "both.pem"
    )
    store, in_force = "store: {path: spend.db}\n", proxy.admin("/policy").json()["hash"]
    cases = [
        (policy(7, store + "limts: {}"), "invalid", "policy.yaml:6: unknown key limts"),
        (policy(7, store + "x: ["), "invalid", "not YAML"),
        ("", "invalid", "routes"),
        (policy(7, store + FAILING_TEST), "invalid", "is strict"),
        (policy(7, store + "admin_token: {env: UNSET}"), "invalid", "UNSET is not set"),
        (policy(7, "store: {path: other.db}"), "restart", "a change of store needs a restart"),
        (policy(7, "tls: {cert: both.pem, key: both.pem}"), "restart", "of store, tls needs"),
    ]
    for text, reason, words in cases:
        assert not proxy.reload(text)
        shown = proxy.admin("/policy").json()
        assert (shown["hash"], shown["last_reload"]["reason"]) == (in_force, reason)
        assert words in "\n".join(shown["last_reload"]["errors"])
        assert words in proxy.log
        assert limit_in_force(proxy) == 5
    metrics = Metrics(proxy)
    assert [metrics("reloads_total", result=each) for each in ("invalid", "restart")] == [5, 2]
    assert metrics("last_reload_ok") == 0
    assert proxy.reload(policy(7, store))
    assert Metrics(proxy)("last_reload_ok") == 1


def test_a_new_address_is_refused_by_name(start, upstream, tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text(policy(5, "listen: 127.0.0.1:0\nadmin: 127.0.0.1:0"))
    proxy = start(Served, "serve", path, env={"UPSTREAM": upstream.url})
    moved = policy(7, "listen: localhost:0\nadmin: localhost:0")
    assert not reloaded_by(proxy, rename_into, path, moved)
    assert "a change of listen, admin needs a restart" in proxy.log


def test_a_removed_route_stops_answering_and_policy_shows_what_is_served(serve):
    def routes():
        return [row["route"] for row in proxy.admin("/policy").json()["routes"]]

    extra = "  /extra: {operation: search, auth: none, fields: [query]}\n"
    proxy = serve(policy(5, extra))
    assert not proxy.reload(policy(5, FAILING_TEST))
    assert (proxy.search("/extra").status_code, routes()) == (200, ["/v2/search", "/extra"])
    assert proxy.reload(policy(5))
    assert (proxy.search("/extra").status_code, routes()) == (404, ["/v2/search"])


def test_a_call_in_flight_keeps_the_policy_that_it_began_with(serve, upstream):
    proxy, release, replies = serve(policy(5)), threading.Event(), []
    upstream.answer(release.wait, hits("https://a.test/"))
    caller = threading.Thread(target=lambda: replies.append(proxy.search()))
    caller.start()
    until(lambda: upstream.seen)
    assert proxy.reload(policy(5).replace("none,", "none, results: {deny_domains: [a.test]},"))
    release.set()
    caller.join()
    assert [hit["url"] for hit in replies[0].json()["data"]["web"]] == ["https://a.test/"]


@pytest.mark.parametrize("server_name", ["localhost", None])
def test_a_renewed_certificate_is_served_even_with_another_key_type(serve, tmp_path, server_name):
    def issue(kind):
        issued = trustme.CA(key_type=kind).issue_cert("localhost", key_type=kind)
        return issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()

    def served():
        client = ssl.create_default_context()
        client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
        plain = socket.create_connection(proxy.address, 20)
        with client.wrap_socket(plain, server_hostname=server_name) as connection:
            return ssl.DER_cert_to_PEM_cert(connection.getpeercert(True)).encode()

    (old, old_key), (new, new_key) = issue(trustme.KeyType.ECDSA), issue(trustme.KeyType.RSA)
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    cert.write_bytes(old)
    key.write_bytes(old_key)
    proxy = serve(policy(5, f"tls: {{cert: {cert}, key: {key}}}"))
    assert not reloaded_by(proxy, rename_into, cert, "no certificate")
    assert not reloaded_by(proxy, rename_into, cert, new)  # its key has yet to come
    assert served() == old
    assert reloaded_by(proxy, rename_into, key, new_key)
    assert served() == new
    assert proxy.search().status_code == 200


def test_sighup_during_start_up_does_not_end_the_process(upstream, tmp_path):
    """The policy is a pipe, so start-up lasts until this test has sent the signal."""
    os.mkfifo(path := tmp_path / "policy.yaml")
    proxy = Proxy(tmp_path / "proxy", path, env={"UPSTREAM": upstream.url})
    try:
        with path.open("w") as pipe:
            proxy.hang_up()
            rename_into(path, policy(7))
            pipe.write(policy(5))
        proxy.wait_until_serving()
        until(lambda: limit_in_force(proxy) == 7)
    finally:
        proxy.kill()


def test_calls_are_served_while_a_large_policy_reloads(serve):
    text = large_policy()
    proxy = serve(text)
    with Load(proxy, "/r999/search", "key-9999", callers=1) as load:
        until(lambda: load.outcomes)
        proxy.hang_up()
        during = 0
        while not reloads(proxy):
            during += proxy.search("/r0/search", key="key-0").status_code == 200
    assert reloads(proxy) == ["reloaded,"]
    assert list(load.outcomes) == [200]
    assert during > 5  # a reload on the event loop would let one or two through


@pytest.mark.skipif(sys.platform != "linux", reason="memory and descriptors are read from /proc")
def test_a_hundred_reloads_under_load_lose_no_call_no_count_and_no_memory(start, mock, tmp_path):
    def files(number):
        """Large enough that keeping the old policies would show."""
        text = large_policy(routes=40, keys=400).replace("agents, f", "agents, limits: [r, c], f")
        limits = "limits: {r: {rate: 900000/day, per: all}, c: {credits: 900000/month, per: all}}"
        broken = ["", "", "x: [", "", FAILING_TEST][number % 5]
        return {"policy.yaml": f"{text}{limits}\nstore: {{path: ../s.db}}\n# {number}\n{broken}"}

    firecrawl, volume = mock("5ms"), ConfigMap(tmp_path / "volume", files(0))
    path = volume.folder / "policy.yaml"
    proxy = start(Proxy, path, env={"UPSTREAM": firecrawl.url})

    def rewrite(text):
        path.write_text(text)
        proxy.hang_up()

    applied, readings = [], {}
    with Load(proxy, "/r0/search", "key-0") as load:
        for number in range(1, 101):
            if number <= 50 and number % 7 == 0:
                change = volume.update, files(number)
            elif number % 11 == 0 and number > 50:
                change = rename_into, path, files(number)["policy.yaml"]
            else:
                change = rewrite, files(number)["policy.yaml"]
            applied.append(reloaded_by(proxy, *change))
            if number in (25, 100):
                readings[number] = Metrics(proxy)
    assert applied == [number % 5 not in (2, 4) for number in range(1, 101)]
    assert list(load.outcomes) == [200]
    last, account = proxy.search("/r0/search", key="key-0"), firecrawl.account()
    assert account["calls"] == load.outcomes[200] + 1 == Metrics(proxy)("calls_total")
    assert int(last.headers["X-RateLimit-Remaining"]) == 900_000 - account["calls"]
    assert int(last.headers["X-Credits-Remaining"]) == 900_000 - account["credits"]
    early, late = readings[25], readings[100]
    assert late("process_resident_memory_bytes") - early("process_resident_memory_bytes") < 6e6
    assert late("process_open_fds") <= early("process_open_fds") + 4
