"""The fuzz targets without the fuzzer: their seeds, and each input that a run stopped on."""

import json

import ada_url
import pytest

from proxy.firecrawl.operations.search import Search
from proxy.firecrawl.shapes import failures, status
from proxy.firecrawl.shapes.status import AnswerStatus, PagesStatus, Status
from proxy.gateway.jobs import start
from proxy.gateway.jobs.tally import Tally
from proxy.policy.rules.lists import formats
from proxy.surfaces import websocket
from tests.fuzz import job_replies
from tests.fuzz.rig import Rig
from tests.fuzz.seeds import SEEDS
from tests.fuzz.targets import TARGETS, load_policy

FINDINGS = {
    "a key that is not UTF-8": (
        "replies",
        b'HTTP/1.1 200 OK\r\n\r\n{"success": true, "data": {"web": [{"\x83": "t"}]}}',
    ),
    "a key that is not UTF-8, in every format": (
        "results",
        b'{"success": true, "data": {"web": [{"\x8d": 1}]}, "results": [{"\x8d": 1}]}',
    ),
    "invalid URLs that are no list": (
        "starts",
        b'{"success": true, "id": "NEW", "invalidURLs": true}',
    ),
    "a name that ends in a number and two dots": ("lists", b"*.gov.210..\n"),
    "more pages than a float can count": (
        "looks",
        b'{"status": "scraping", "creditsUsed": 4, "completed": 1%s}' % (b"0" * 400),
    ),
}


@pytest.fixture(scope="module")
def rig():
    with Rig() as rig:
        yield rig


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_passes_its_seeds(rig, target):
    for seed in SEEDS[target]:
        TARGETS[target](rig, seed)


@pytest.mark.parametrize(("target", "data"), FINDINGS.values(), ids=FINDINGS)
def test_a_finding_is_handled(rig, target, data):
    TARGETS[target](rig, data)


def test_policy_seeds_load_and_so_reach_the_summary_and_the_diff():
    for seed in SEEDS["policies"]:
        assert load_policy(seed).routes


@pytest.mark.parametrize("target", ["requests", "replies", "results", "bodies", "jsonrpc"])
def test_a_crash_that_the_proxy_survives_fails_the_target(rig, target, monkeypatch):
    # Compiled code binds its own functions, so the crash is put in one that stays interpreted.
    monkeypatch.setattr(Search, "spell", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        TARGETS[target](rig, SEEDS[target][0])


@pytest.mark.parametrize(
    ("target", "owner", "name"),
    [
        ("fetches", ada_url, "check_url"),  # as a page is withheld
        ("lists", formats, "_hosts"),
        ("upgrades", websocket, "accept_and_close"),
        ("starts", start, "id_in"),
        ("ends", Tally, "_add_up"),
        ("looks", Tally, "_add_up"),
        ("status_tools", PagesStatus, "as_text"),
        ("statuses", status, "page_as_v1"),
        ("status_tools", AnswerStatus, "as_text"),
        ("errors", failures, "Hit"),
        ("paging", Status, "skip_after"),
    ],
)
def test_the_seeds_of_a_target_reach_the_code_that_it_is_for(target, owner, name, monkeypatch):
    with Rig() as rig:  # A crash may leave a rig unfit for more.
        monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            for seed in SEEDS[target]:
                TARGETS[target](rig, seed)


@pytest.mark.parametrize("target", ["looks", "statuses", "status_tools", "errors"])
@pytest.mark.parametrize(
    "value",
    [b"1e999", b"9" * 4400, b"[" * 300 + b"]" * 300, b"[" * 3000 + b"]" * 3000],
    ids=["infinite", "endless", "deep", "bottomless"],
)
def test_a_page_with_a_value_that_python_cannot_hold_is_handled(rig, target, value):
    page = b'{"json": %s, "metadata": {"sourceURL": "https://a.test/"}}' % value
    TARGETS[target](rig, b'{"status": "completed", "completed": 1, "data": [%s]}' % page)


def test_a_seed_of_errors_loses_a_page_to_the_rules(rig):
    seed, office = SEEDS["errors"][1], job_replies._office(rig)
    _, body = rig.run(office._over_rest("/v2/crawl/crawl/errors", [seed]))
    assert (json.loads(seed)["robotsBlocked"], body["robotsBlocked"]) == (
        ["https://denied.test/"],
        [],
    )
