"""Proof, before any timing, that a subject does the job that it is timed on.

The upstream is handed a reply to give, so what each subject should return is known exactly. The
proxy and nginx with Lua are held to the same hits.
"""

import json
from dataclasses import replace

from bench import corpus, policies
from bench.case import Case, search, tool_call
from bench.client import Reply, send
from bench.corpus import DENIED, encode
from bench.rig import BenchError, Server, eventually
from bench.upstream import API_KEY, Upstream


def _expect(holds: object, what: str, found: object) -> None:
    if not holds:
        raise BenchError(f"expected {what}, found {found}")


def verify(case: Case, server: Server, upstream: Upstream) -> None:
    call = replace(case.make_call(case.paths[0], "canary", case.kind), key=case.keys[0])
    if case.status != 200:
        send(server.port, call)  # The smallest rate still admits one call.
        reply = send(server.port, call)
        _expect(reply.status == case.status, f"status {case.status}", reply)
        return

    upstream.plant(corpus.replies(case.kind)[0].replace(b'"title":"', b'"title":"Planted ', 1))
    reply = send(server.port, call)
    _expect(reply.status == 200 and b"Planted" in reply.body, "the upstream's first hit", reply)
    if not case.subject.screens:
        return

    if call.key:
        reply = send(server.port, replace(call, key="wrong"))
        _expect(reply.status == 401, "a wrong key to be refused", reply)
    if case.make_call is tool_call:
        upstream.plant(corpus.replies(case.kind)[9])
        reply = send(server.port, call)
        leaked = [domain for domain in DENIED if domain.encode() in reply.body]
        _expect(b"https://" in reply.body and not leaked, "hits without a denied host", reply)
    elif case.make_call is search and not case.reshaped:
        _verify_search(case, server, upstream)
    expect_audit(server, 1)


def _verify_search(case: Case, server: Server, upstream: Upstream) -> None:
    def ask(query: str, **fields: object) -> Reply:
        call = search(case.paths[0], query, case.kind, **fields)
        return send(server.port, replace(call, key=case.keys[0]))

    reply = ask("unlisted", location="Berlin")
    refused = reply.status == 400 and b"FIELD_NOT_ALLOWED" in reply.body
    _expect(refused, "an unlisted field to be refused", reply)

    envelope = json.loads(corpus.replies(case.kind)[0])
    first, *rest = envelope["data"]["web"][:8]
    lookalike = first | {"url": f"https://not{DENIED[0]}/{DENIED[0]}"}
    denied = [
        first | {"url": f"https://{host}/page"}
        for host in (DENIED[0], f"a.b.{DENIED[1]}", f"user@{DENIED[2].upper()}:443")
    ]
    planted = encode(envelope | {"data": {"web": [first, *denied, first, lookalike, *rest]}})
    for limit in (3, policies.MAX_LIMIT + 1):
        upstream.plant(planted)
        reply = ask("screened", limit=limit)
        _expect(reply.status == 200, "status 200", reply)
        hits, wanted = json.loads(reply.body)["data"]["web"], [first, lookalike, *rest][:limit]
        urls = [hit["url"] for hit in hits]
        _expect(hits == wanted, "no denied host, no duplicate and a cut to the limit", urls)

    report = upstream.report()
    sent = json.loads(report["body"])
    clean = {"limit": policies.MAX_LIMIT, "origin": "firescreen", "sources": [{"type": "web"}]}
    _expect(sent | clean == sent, "a clean body with the limit clamped", sent)
    key = case.keys[0] if str(case.keys[0]).startswith("fc-") else API_KEY
    _expect(report.get("authorization") == f"Bearer {key}", "Firecrawl's key upstream", "another")
    headers = {"x-request-id", "x-firescreen-removed", "x-ratelimit-remaining"}
    _expect(headers <= reply.headers.keys(), f"the headers {sorted(headers)}", reply.headers)


def expect_audit(server: Server, calls: int) -> None:
    """Demand a JSON line for each call, then empty the log, which grows by megabytes a second."""
    with (server.folder / "stdout").open("r+b") as log:
        lines = 0

        def has_them_all() -> bool:
            nonlocal lines
            lines += log.read().count(b"\n")
            return lines >= calls

        _expect(eventually(has_them_all, 5), f"{calls} audit lines", lines)
        log.seek(0)
        line = log.readline()
        _expect(line.startswith(b"{") and b'"status"' in line, "a JSON audit line", line)
        log.truncate(0)
