import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from proxy.telemetry.output import MAX_WAITING, Output
from tests.support.operating import Metrics, policy
from tests.support.programs import ROOT, until

KEYED = "auth: {agents: {mode: api_key, keys: {bot: {secret: k, team: support}}}}\n"
QUERIES = "audit: {queries: true}"
LONG = "x" * 200_000  # so that a few calls fill the queue of lines


def test_a_refusal_is_explained_by_the_line_with_its_request_id(serve):
    proxy = serve(policy(5, KEYED, "agents"))
    replies = [proxy.search(key="k", query="private"), proxy.search(key="k", limit=9)]
    lines = {line["request_id"]: line for line in proxy.audit(2)}
    served, refused = (lines[reply.headers["X-Request-Id"]] for reply in replies)
    common = {"route": "/v2/search", "tool": None, "caller": "agents/bot", "team": "support"}
    common["policy"] = proxy.admin("/policy").json()["hash"]
    assert served.items() >= common.items()
    assert served.items() >= {"status": 200, "credits": 2, "upstream": "firecrawl"}.items()
    assert served["duration_us"] >= served["upstream_us"] > 0
    assert datetime.fromisoformat(served["time"]).tzname() == "UTC"
    assert "private" not in json.dumps(served)
    assert refused.items() >= common.items()
    assert [refused[key] for key in ("status", "code", "rule", "error", "credits")] == [
        *(400, "INVALID_VALUE", "fields.limit", replies[1].json()["error"], 0)
    ]
    manual = (ROOT / "docs" / "reference" / "monitoring.md").read_text()
    assert [key for key in served | refused if f"`{key}`" not in manual] == []


def test_queries_are_audited_when_asked_for_and_stay_off_the_admin_listener(serve, upstream):
    proxy = serve(policy(5, QUERIES))
    proxy.search(query="private\nline")
    proxy.search(query="private", limit=9)
    served, refused = proxy.audit(2)
    assert (served["query"], served["outbound"]) == ("private\nline", upstream.seen[0].json)
    assert refused["query"] == "private"
    refusals = proxy.admin("/refusals")
    assert len(refusals.json()["rows"]) == 1
    assert "private" not in refusals.text + proxy.admin("/traffic").text


def test_an_unread_output_stalls_nothing_and_each_lost_line_is_counted(serve):
    proxy, calls = serve(policy(5, QUERIES), stdout=subprocess.PIPE), 200
    for _ in range(calls):
        assert proxy.search(query=LONG, limit=9).status_code == 400
    assert proxy.search().status_code == 200
    lost = Metrics(proxy)("audit_lost_total")
    assert lost > 0
    with ThreadPoolExecutor() as pool, proxy.process.stdout as output:
        reading = pool.submit(output.readlines)
        assert proxy.stop() == 0
        written = [json.loads(line) for line in reading.result()]
    assert len(written) + lost == calls + 1
    assert "audit lines were lost" in proxy.log


def test_an_output_that_is_never_read_does_not_keep_the_proxy_from_stopping(serve):
    proxy = serve(policy(5, QUERIES), stdout=subprocess.PIPE)
    proxy.search(query=LONG, limit=9)
    with proxy.process.stdout:
        assert proxy.stop() == 0
    assert "audit lines were lost" in proxy.log


def test_a_reader_that_leaves_costs_lines_and_no_calls(serve):
    proxy = serve(policy(), stdout=subprocess.PIPE)
    proxy.process.stdout.close()
    assert [proxy.search().status_code for _ in range(3)] == [200] * 3
    until(lambda: Metrics(proxy)("audit_lost_total") == 3)


def test_a_non_blocking_output_loses_nothing_and_takes_lines_again_once_read():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    output, filling = Output(writer), b"x" * MAX_WAITING + b"\n"
    output.write(filling)
    output.write(b"lost\n")
    with os.fdopen(reader, "rb") as lines:
        assert lines.readline() == filling
        assert output.lost == 1

        def is_taken():
            before = output.lost
            output.write(b"kept\n")
            return output.lost == before

        until(is_taken)
        assert lines.readline() == b"kept\n"
    assert output.close(20)
    os.close(writer)
