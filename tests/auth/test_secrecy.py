"""No key or token shows anywhere, and only a Firecrawl key goes upstream."""

from base64 import b64encode

from tests.auth.support import HEAD
from tests.support.upstream import response

POLICY = (
    HEAD.replace("fc-ours", "fc-ours-SECRET")
    + """
audit: {queries: true}
auth:
  keys:
    mode: api_key
    keys: {bot: {secret: key-SECRET}, gone: {secret: old-SECRET, expires: 2020-01-01}}
  own: {mode: passthrough}
  signed: {mode: jwt, issuer: {env: ISSUER}}
  asked:
    mode: introspection
    issuer: {env: ISSUER}
    client_id: proxy
    client_secret: client-SECRET
    upstream_key_claim: api_key
x-guarded: &guarded
  {auth: [keys, own, signed, asked], key_in_path: true, resource: https://search.test/a}
routes:
  /a: {<<: [*search, *guarded]}
  /mcp: {<<: *guarded, tools: {firecrawl_search: {fields: [query]}}}
"""
)
CALL = {"name": "firecrawl_search", "arguments": {"query": "q"}}
BODIES = {
    "/a": {"query": "q"},
    "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": CALL},
}


def test_no_credential_appears_in_a_reply_a_log_or_a_report(serve, upstream, issuer):
    proxy = serve(POLICY, env={"ISSUER": issuer.url})
    verdict = issuer.claims(active=True, api_key="fc-claimed-SECRET")
    issuer.verdicts["good-SECRET"] = verdict
    issuer.verdicts["elsewhere-SECRET"] = verdict | {"aud": "other"}
    issuer.verdicts["failing-SECRET"] = response({"error": "failing-SECRET client-SECRET"}, 500)
    signed = [issuer.signed(), issuer.signed(exp=1)]
    credentials = [*issuer.verdicts, *signed]
    credentials += [f"{name}-SECRET" for name in ("key", "old", "junk", "fc-own")]

    replies = []
    for credential in credentials:
        for path, body in BODIES.items():
            for target, headers in [
                (path, {"Authorization": f"Bearer {credential}"}),
                (path, {"Authorization": credential}),
                (path, {"X-Api-Key": credential}),
                (path, {"X-Firecrawl-Api-Key": credential, "X-Api-Key": "second-SECRET"}),
                (f"/{credential}{path}", {}),
                (f"/{credential}{path}", {"Origin": "https://page.test"}),
                (f"/{credential}{path}/more", {}),
                (f"/{credential}%ff{path}", {}),
                (f"/{credential}{path}?{'x' * 40_000}", {}),
                (f"{path}?access_token={credential}", {}),
            ]:
                replies.append(proxy.http.post(target, json=body, headers=headers))
            replies.append(proxy.http.put(f"/{credential}{path}"))
    for credential in ("key-SECRET", "fc-own-SECRET", "good-SECRET"):
        for status in (400, 401, 500):
            assert proxy.search("/a", key=credential).status_code == 200
            echo = {"success": False, "error": upstream.seen[-1].headers["authorization"]}
            upstream.answer(response(echo, status))
            replies.append(proxy.search("/a", key=credential))
    assert {reply.status_code for reply in replies} == {200, 400, 401, 403, 404, 405, 414, 502, 503}

    lines = proxy.audit(len(replies))
    replies += [proxy.admin(path) for path in ("/", "/metrics", "/policy", "/usage")]
    assert proxy.stop() == 0
    shown = [proxy.log, *map(str, lines), *(f"{r.headers.raw}{r.text}" for r in replies)]
    secrets = ["SECRET", b64encode(b"proxy:client-SECRET").decode()]
    secrets += [token.rpartition(".")[2] for token in signed]
    assert [text for text in shown if any(secret in text for secret in secrets)] == []

    sent = {request.headers.pop("authorization") for request in upstream.seen}
    assert sent == {f"Bearer fc-{whose}-SECRET" for whose in ("ours", "own", "claimed")}
    assert not any(secret in str(upstream.seen) for secret in secrets)
