"""The tools that start jobs, and those that come with them."""

import threading

import pytest
from jsonschema import validate

from proxy.errors import Failure
from tests.gateway.jobs.stand_in import StandIn
from tests.support import jobs
from tests.support.processes import Mock, Proxy
from tests.support.programs import until
from tests.support.upstream import response
from tests.surfaces.mcp.clients import python, typescript
from tests.surfaces.mcp.rpc import Surface, text_of

ROUTES = """
  /v2/mcp:
    auth: keys
    limits: [budget]
    results: {deny_domains: [bad.example]}
    tools:
      firecrawl_crawl: {page_content: true, fields: [url, limit]}
      firecrawl_batch_scrape: {page_content: true, fields: {urls: {otherwise: drop}}}
      firecrawl_extract: {page_content: true, roams: true, fields: [urls, prompt, schema]}
      firecrawl_agent: {page_content: true, roams: true, only_teams: [red], fields: [prompt]}
  /classic:
    auth: keys
    tools:
      read_site:
        {operation: crawl, page_content: true, reply: text, fields: [url], results: {max_chars: 9}}
      ask_site: {operation: extract, page_content: true, reply: text, fields: [prompt]}
  /extracts:
    auth: keys
    tools: {firecrawl_extract: {page_content: true, fields: [prompt]}}
"""
STATUS = "firecrawl_check_crawl_status"
SITE = "https://example.com/"


@pytest.fixture(scope="module")
def firecrawl(tmp_path_factory):
    mock = Mock(tmp_path_factory.mktemp("mock")).wait_until_serving()
    yield mock
    mock.kill()


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, firecrawl):
    proxy = Proxy(tmp_path_factory.mktemp("proxy"), jobs.policy(firecrawl, routes=ROUTES))
    yield proxy.wait_until_serving()
    proxy.kill()
    assert "Traceback" not in proxy.log, proxy.log


@pytest.fixture
def ann(proxy):
    return Surface(proxy, "/v2/mcp", "ann")


def data_of(result):
    assert not result.get("isError"), result
    return result["structuredContent"]


def test_status_and_cancel_tools_are_listed_with_the_job_tools_that_a_caller_has(proxy, ann):
    hints = {name: tool["annotations"]["readOnlyHint"] for name, tool in ann.tools().items()}
    read_only = {STATUS, "firecrawl_check_batch_status"}
    read_only |= {"firecrawl_extract_status", "firecrawl_agent_status"}
    assert {name for name, is_read_only in hints.items() if is_read_only} == read_only
    assert len(hints) == 9
    assert "firecrawl_agent_status" not in Surface(proxy, "/v2/mcp", "chat").tools()
    listed = [*Surface(proxy, "/extracts", "ann").tools()]
    assert listed == ["firecrawl_extract", "firecrawl_extract_status"]


def test_a_policy_that_names_a_status_tool_is_told_to_remove_it(load_text, firecrawl):
    with pytest.raises(Failure, match="comes by itself"):
        load_text(jobs.policy(firecrawl, routes=ROUTES.replace("ask_site", STATUS)))


def test_a_long_result_comes_in_parts_that_fit_a_model_and_lose_no_page(ann):
    urls = [f"{SITE}{n}?kb=8" + "&redirect=bad.example" * (n % 4 == 3) for n in range(40)]
    parts = [data_of(ann.call("firecrawl_batch_scrape", urls=urls))]
    while arguments := parts[-1]["next"]:
        assert f"skip {arguments['skip']}" in parts[-1]["advice"]
        parts.append(data_of(ann.call("firecrawl_check_batch_status", **arguments)))
    assert all(len(str(part)) < 65_000 for part in parts)
    pages = [page["metadata"]["sourceURL"] for part in parts for page in part["data"]]
    assert pages == [url for url in urls if "bad" not in url]


def test_the_rules_of_the_reading_tool_apply_to_a_job_that_rest_started(proxy, ann):
    rest = jobs.Client(proxy)
    job = rest.start("/v2/batch/scrape", urls=[SITE, "https://bad.example/"])
    assert len(rest.pages(job)) == 2
    status = data_of(ann.call(STATUS, id=f" {job.split('/')[-1].upper()} "))
    assert [page["metadata"]["url"] for page in status["data"]] == [SITE]


def test_a_slow_job_gives_its_id_and_only_its_caller_can_see_or_cancel_it(proxy, ann, firecrawl):
    started = data_of(ann.call("firecrawl_crawl", url=f"{SITE}?pages=100&slow=1"))
    id = started["id"]
    assert (started["status"], "data" in started) == ("scraping", False)
    assert f'{STATUS} with id "{id}"' in started["advice"]
    for tool in (STATUS, "firecrawl_cancel_job"):
        assert text_of(Surface(proxy, "/v2/mcp", "bob").call(tool, id=id)).startswith("NOT_FOUND")
    running = data_of(ann.call(STATUS, id=id))
    assert f"skip {len(running['data'])}" in running["advice"]
    assert data_of(ann.call("firecrawl_cancel_job", id=id))["status"] == "cancelled"
    until(lambda: firecrawl.http.get(f"/mock/jobs/{id}").json()["status"] == "cancelled")


@pytest.mark.parametrize("trouble", ["limited", "silent"])
def test_a_start_gives_its_id_in_time_though_its_results_cannot_be_read(serve, trouble):
    cloud, is_over = StandIn(), threading.Event()
    limited = response({"error": "slow down"}, 429, retry_after=60)
    cloud.on("GET", "limit=25", lambda seen: [limited if trouble == "limited" else is_over.wait])
    try:
        ann = Surface(serve(jobs.policy(cloud, routes=ROUTES)), "/v2/mcp", "ann")
        started = data_of(ann.call("firecrawl_crawl", url=SITE))  # The client waits for 30 s.
    finally:
        is_over.set()
        cloud.stop()
    assert (started["status"], "data" in started) == ("completed", False)
    assert f'for its results, call {STATUS} with id "{started["id"]}"' in started["advice"]


def test_a_model_is_told_not_to_cancel_a_finished_job_again(ann):
    id = data_of(ann.call("firecrawl_crawl", url=SITE))["id"]
    said = text_of(ann.call("firecrawl_cancel_job", id=id))
    assert said.endswith("already completed. Do not repeat this call.")


def test_urls_that_were_left_out_are_named(ann):
    result = ann.call("firecrawl_batch_scrape", urls=[SITE, "bad.example/a", "http://"])
    assert data_of(result)["invalidURLs"] == ["bad.example/a", "http://"]


def test_an_extract_cannot_be_cancelled_and_is_no_crawl(ann):
    id = data_of(ann.call("firecrawl_extract", prompt="prices"))["id"]
    assert "cannot cancel" in text_of(ann.call("firecrawl_cancel_job", id=id))
    assert text_of(ann.call(STATUS, id=id)).startswith("NOT_FOUND")
    assert "id is required" in text_of(ann.call(STATUS))


def test_text_replies_have_the_classic_layout(proxy):
    classic = Surface(proxy, "/classic", "ann")
    result = classic.call("read_site", url=f"{SITE}?pages=2")
    lines = text_of(result).splitlines()
    assert "structuredContent" not in result
    assert {"Status: completed", "Progress: 2/2", "Content: # Mock pa"} <= {*lines}
    again = classic.call(STATUS, id=lines[0].removeprefix("Job ID: "))
    assert text_of(again) == text_of(result)
    assert "Job ID: " in text_of(classic.call("ask_site", prompt="prices"))


@pytest.mark.parametrize("client", ["python", "typescript"])
def test_the_official_clients_run_each_kind_of_job(proxy, client):
    schema = '{"type": "object", "properties": {"stars": {"type": "integer"}}}'
    calls = [
        ("firecrawl_crawl", {"url": SITE, "limit": 3}),
        ("firecrawl_batch_scrape", {"urls": [SITE]}),
        ("firecrawl_extract", {"urls": [SITE], "schema": schema}),
        ("firecrawl_agent", {"prompt": "stars"}),
    ]
    url = f"{proxy.url}/v2/mcp"
    if client == "python":
        seen = python("auto", calls, url, headers={"Authorization": "Bearer ann"})
    else:
        seen = typescript("client", "auto", calls, url=url, key="ann")
    schemas = {tool["name"]: tool["inputSchema"] for tool in seen["tools"]}
    for (name, arguments), result in zip(calls, seen["results"], strict=True):
        validate(arguments, schemas[name])
        assert (data_of(result)["status"], bool(data_of(result)["data"])) == ("completed", True)
