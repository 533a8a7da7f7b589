"""Whatever a crowd asks for, the ledger is the mock's bill and no budget is passed."""

import json
import random
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.programs import until
from tests.support.spending import in_flight, recorded

CALLS_EACH = 20
# From a budget that no ceiling fits to one that only a crowd of dear calls fills.
BUDGETS = {f"caller{n}": round(5 * 1.28**n) for n in range(30)}

PAGE_FIELDS = """formats: allow, parsers: allow, proxy: allow, lockdown: allow, redactPII: allow,
  checkPromptInjection: allow"""
SCANS = "threatProtection: {fields: [mode]}"
POLICY = f"""
version: 1
store: STORE
upstreams: {{main: {{url: {{env: MOCK}}}}}}
auth: {{keys: {{mode: api_key, keys: {json.dumps({name: {"secret": name} for name in BUDGETS})}}}}}
limits:
  budget:
    credits: 1/month
    overrides: {json.dumps({f"keys/{name}": f"{most}/month" for name, most in BUDGETS.items()})}
x-route: &route {{auth: keys, page_content: true, limits: budget}}
x-scrape: &scrape
  <<: *route
  operation: scrape
  results: {{deny_domains: [denied.example]}}
  fields: {{url: allow, zeroDataRetention: allow, {SCANS}, {PAGE_FIELDS}}}
routes:
  /scrape: *scrape
  /cached: {{<<: *scrape, cache: {{ttl: 1h, shared: true}}, pdf_pages: 200}}
  /map: {{<<: *route, operation: map, fields: {{url: allow, limit: allow, {SCANS}}}}}
  /search:
    <<: *route
    operation: search
    fields: {{query: allow, limit: allow, sources: allow, categories: allow, enterprise: allow,
      includeDomains: allow, excludeDomains: allow, {SCANS},
      scrapeOptions: {{fields: {{{PAGE_FIELDS}}}}}}}
"""

FAILURES = ("dead", "dns", "timeout", "processing", "unsupported", "uncached", "injection")


def some(chance, odds, **choices):
    """Each of these fields, with these odds, as one of its values."""
    return {name: chance.choice(each) for name, each in choices.items() if chance.random() < odds}


def steering(chance):
    return (
        some(chance, 0.5, pdf=(2, 29, 30, 31, 100, 5000), slow=(0.01, 0.04))
        | some(chance, 0.2, fail=FAILURES, redirect=("other.example", "denied.example"))
        | some(chance, 0.1, status=(404, 500))
    )


def scans(chance):
    modes = [{"mode": mode} for mode in ("normal", "normal", "off", "manual-only", "zscaler")]
    return some(chance, 0.15, threatProtection=modes)


def page_options(chance):
    question = {"type": "question", "question": "why?"}
    capped = [[{"type": "pdf", "maxPages": most}] for most in (1, 7, 10_000)]
    return {
        "formats": chance.choice((["markdown"], ["links"], ["json"], ["markdown", question]))
    } | some(
        chance,
        0.12,
        parsers=([], ["pdf"], ["image"], ["image", "pdf"], *capped),
        proxy=("stealth", "auto"),
        lockdown=(True,),
        redactPII=(True, {"mode": "fast"}),
        checkPromptInjection=(True,),
    )


def url(chance):
    places = (*["site.example/a"] * 4, "x.com/ann/status/1", "mobile.twitter.com/ann", "help.x.com")
    query = "&".join(f"{word}={value}" for word, value in steering(chance).items())
    return f"https://{chance.choice(places)}?{query}"


def search(chance):
    words = steering(chance) | some(chance, 0.5, host=("x.com", "twitter.com", "www.x.com"))
    every = ("", "", "@2")
    query = " ".join(f"{word}={value}{chance.choice(every)}" for word, value in words.items())
    return {
        "query": f"report {query}",
        "limit": chance.choice((1, 2, 3, 11)),
        "scrapeOptions": page_options(chance) if chance.random() < 0.9 else {},
        **scans(chance),
        **some(
            chance,
            0.15,
            sources=(["web", "news"], ["images"]),
            categories=(["pdf"], ["developer"]),
            enterprise=(["zdr"], ["anon"]),
            includeDomains=(["x.com"], ["example.com"], ["example.com", "www.x.com"]),
            excludeDomains=(["x.com"], ["x.com", "twitter.com"]),
        ),
    }


def random_call(chance):
    path = chance.choice((*["/search"] * 5, *["/scrape"] * 4, "/cached", "/map"))
    if path == "/search":
        return path, search(chance)
    if path == "/cached":
        return path, {"url": f"site.example/{chance.randrange(3)}?pdf=150&slow=0.02"}
    if path == "/map":
        return path, {"url": url(chance), "limit": chance.choice((3, 20)), **scans(chance)}
    retention = some(chance, 0.1, zeroDataRetention=(True,))
    if (
        chance.random() < 0.15
    ):  # Without `threatProtection`, a scan is a surcharge past the ceiling.
        blocked = "site.example/a?fail=blocked" + chance.choice(("", "&redirect=other.example"))
        mode = chance.choice(("normal", "normal", "manual-only"))
        return path, {"url": blocked, "threatProtection": {"mode": mode}}
    return path, {"url": url(chance), **page_options(chance), **scans(chance), **retention}


def send(proxy, key, path, body, leaves_after):
    content = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: proxy\r\nX-Api-Key: {key}\r\nConnection: close\r\n"
    with socket.create_connection(proxy.address, timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode())
        if leaves_after is None:
            assert connection.makefile("rb").read().startswith(b"HTTP/1.1 ")
        else:
            time.sleep(leaves_after)


@pytest.mark.parametrize(("store", "seed"), [("sqlite", 1), ("redis", 2)])
def test_the_ledger_is_the_mocks_bill_and_every_budget_holds(serve, mock, where, seed):
    firecrawl, chance = mock(), random.Random(seed)
    replicas = [serve(POLICY.replace("STORE", where), env={"MOCK": firecrawl.url}) for _ in "ab"]
    calls = [
        (chance.choice(replicas), key, *random_call(chance), chance.choice([None] * 8 + [0, 0.02]))
        for key in BUDGETS
        for _ in range(CALLS_EACH)
    ]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(send, *zip(*calls, strict=True)))

    lines = []
    for proxy in replicas:
        lines += proxy.audit(sum(call[0] is proxy for call in calls))
        in_flight(proxy, 0)
    spent = Counter()
    for line in lines:
        spent[line["caller"].removeprefix("keys/")] += line["credits"]
    assert spent.total() == firecrawl.account()["credits"]
    assert {key: credits for key, credits in spent.items() if credits > BUDGETS[key]} == {}
    until(lambda: all(recorded(replicas[0], f"keys/{key}") == spent[key] for key in BUDGETS))

    # The crowd met each of the things that the test is about, and sent nothing invalid.
    codes = {line["code"] for line in lines}
    assert codes >= {None, "BUDGET_EXHAUSTED", "URL_NOT_ALLOWED", "SCRAPE_TIMEOUT"}
    assert any(line["code"] == "unsafe_domain_blocked" and line["credits"] for line in lines)
    assert codes.isdisjoint({"UPSTREAM_ERROR", "INVALID_VALUE", "FIELD_NOT_ALLOWED"})
    changes = {change for line in lines for change in line.get("changed", "").split(", ")}
    assert changes >= {"parsers=clamped", "scrapeOptions.parsers=clamped", "excludeDomains=set"}
    assert sum(spent[key] > 0.9 * most for key, most in BUDGETS.items()) >= 5
