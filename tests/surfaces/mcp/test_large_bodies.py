"""A caller who is over a tool's rate is refused before its large arguments are read."""

import json

import pytest

from tests.surfaces.mcp.rpc import message, modern, text_of, tool_call

POLICY = """
version: 1
upstreams: {firecrawl: {url: {env: UPSTREAM}}}
auth: {keys: {mode: api_key, keys: {ann: {secret: ann}}}}
limits: {once: {rate: 1/day}}
routes:
  /mcp:
    auth: keys
    tools:
      limited: {operation: search, fields: [query], limits: once}
      free: {operation: search, fields: [query]}
"""
# Once they are parsed, these are refused as nested too deeply.
DEEP = {"query": "q" * 20_000, "origin": json.loads("[" * 40 + "]" * 40)}


@pytest.fixture(scope="module")
def send(share, shared_upstream):
    proxy = share(POLICY)

    def send(body, headers=None):
        return proxy.http.post("/mcp", json=body, headers={"X-Api-Key": "ann"} | (headers or {}))

    assert is_parsed(send(tool_call("limited", **DEEP)))
    send(tool_call("limited", query="q"))
    assert len(shared_upstream.seen) == 1
    return send


def is_parsed(reply):
    return "nested more than" in reply.text


@pytest.mark.parametrize("era", [modern, lambda call: (call, {})], ids=["modern", "legacy"])
def test_it_gets_the_answer_that_a_small_call_gets(send, upstream, era):
    large = send(*era(tool_call("limited", "x", **DEEP)))
    small = send(*era(tool_call("limited", "x", query="q")))
    assert text_of(large.json()["result"]).startswith("RATE_LIMITED: The limit once")
    assert (large.status_code, large.json()) == (small.status_code, small.json())
    assert large.headers.keys() == small.headers.keys()
    assert not upstream.seen


def test_each_call_of_a_batch_gets_its_own_refusal(send):
    answers = send([tool_call("limited", n, **DEEP) for n in (1, 2)]).json()
    refusals = [(each["id"], text_of(each["result"])[:12]) for each in answers]
    assert refusals == [(1, "RATE_LIMITED"), (2, "RATE_LIMITED")]


@pytest.mark.parametrize(
    "body",
    [
        tool_call("free", **DEEP),
        tool_call("unknown", **DEEP),
        message("ping", **DEEP),
        [tool_call("limited", 1, **DEEP), tool_call("free", 2, query="q")],
    ],
    ids=["another tool", "no tool", "no call", "a batch with another tool"],
)
def test_one_tools_rate_refuses_nothing_else(send, body):
    assert is_parsed(send(body))
