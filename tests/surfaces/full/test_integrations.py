"""The requests that the products in docs/reference/integrations.md build, at those versions."""

import pytest

URL, QUERY = "https://example.com/", "tide tables"

# What the n8n node sends once "Scrape Options" is opened, with its empty collections.
N8N_PAGE = {
    "formats": ["markdown"],
    "onlyMainContent": True,
    "includeTags": [],
    "excludeTags": [],
    "headers": {},
    "waitFor": 0,
    "mobile": False,
    "skipTlsVerification": False,
    "timeout": 30000,
    "actions": {},
    "location": {},
    "removeBase64Images": True,
    "blockAds": True,
    "storeInCache": True,
    "proxy": "basic",
}
N8N = {"integration": "n8n"}
DIFY_PAGE = {"onlyMainContent": True, "waitFor": 0, "timeout": 30000}
DIFY_SEARCH = {"query": QUERY, "limit": 10, "timeout": 60000, "ignoreInvalidURLs": False}
DIFY_MAP = {"url": URL, "includeSubdomains": False, "limit": 5000}

SEARCHES = {
    "LiteLLM": {
        "query": QUERY,
        "limit": 3,
        "user": "ada",
        "scrapeOptions": {"formats": ["markdown"], "onlyMainContent": True},
    },
    "Open WebUI": {"query": QUERY, "limit": 3, "timeout": 9000, "ignoreInvalidURLs": True},
    "n8n": N8N
    | {"query": QUERY, "sources": [{"type": "web"}], "timeout": 60000, "limit": 5, "tbs": ""},
    "Dify": DIFY_SEARCH,
    "Dify, with pages": DIFY_SEARCH
    | {"sources": ["web"], "scrapeOptions": {"formats": [{"type": "markdown"}]}},
}
SCRAPES = {
    "Open WebUI": {
        "url": URL,
        "formats": ["markdown"],
        "skipTlsVerification": False,
        "removeBase64Images": True,
    },
    "n8n": N8N | {"url": URL},
    "n8n, with options": N8N | {"url": URL} | N8N_PAGE,
    "n8n, with an empty list of actions": N8N | {"url": URL} | N8N_PAGE | {"actions": []},
    "n8n, with a stealth proxy": N8N | {"url": URL} | N8N_PAGE | {"proxy": "stealth"},
    "n8n, with a location": N8N | {"url": URL, "location": {"country": "DE", "languages": []}},
    "n8n, with the defaults of its formats": N8N
    | {
        "url": URL,
        "formats": [
            "markdown",
            {"type": "json", "prompt": "Find the tides", "schema": {}},
            {"type": "changeTracking", "modes": ["git-diff"], "schema": {}},
            {
                "type": "screenshot",
                "fullPage": False,
                "quality": 100,
                "viewport": {"width": 1024, "height": 768},
            },
        ],
    },
    "n8n, with a PDF parser": N8N | {"url": URL, "parsers": [{"type": "pdf"}]},
    "Dify": {"url": URL} | DIFY_PAGE,
}
MAPS = {
    "n8n": N8N
    | {
        "url": URL,
        "sitemap": "include",
        "includeSubdomains": False,
        "limit": 5000,
        "timeout": 10000,
    },
    "Dify": DIFY_MAP | {"search": None},
    "Dify, without the sitemap": DIFY_MAP | {"search": "", "sitemap": "skip"},
}
N8N_CRAWL = N8N | {"url": URL, "prompt": "", "limit": 500, "maxConcurrency": 100}
CRAWLS = {
    "n8n": N8N_CRAWL,
    "n8n, with options": N8N_CRAWL | {"scrapeOptions": N8N_PAGE},
    "Dify's tool": {
        "url": URL,
        "maxDiscoveryDepth": 2,
        "sitemap": "skip",
        "limit": 5,
        "crawlEntireDomain": False,
        "allowExternalLinks": False,
        "scrapeOptions": {"onlyMainContent": False, "waitFor": 0},
    },
    "Dify's data source": {
        "url": URL,
        "includePaths": [],
        "excludePaths": [],
        "limit": 1,
        "scrapeOptions": {"onlyMainContent": True},
    },
}
N8N_JOBS = {
    "batch/scrape": {"urls": [URL], "maxConcurrency": 100, "ignoreInvalidURLs": True}
    | {"zeroDataRetention": False}
    | N8N_PAGE,
    "extract": {
        "urls": [URL],
        "prompt": "Find the tides",
        "schema": {"property1": "string", "property2": "number"},
        "ignoreSitemap": True,
        "includeSubdomains": False,
        "enableWebSearch": False,
        "showSources": False,
    },
    "agent": {"prompt": "Find the tides"},
}


def each_of(bodies):
    return pytest.mark.parametrize("body", bodies.values(), ids=bodies)


def served(reply):
    assert (reply.status_code, reply.json()["success"]) == (200, True), reply.text
    return reply.json()


@each_of(SEARCHES)
def test_a_search_gets_its_hits(full, body):
    hits = served(full.http.post("/v2/search", json=body))["data"]["web"]
    assert len(hits) == body["limit"]
    assert all(("markdown" in hit) == ("scrapeOptions" in body) for hit in hits)


@each_of(SCRAPES)
def test_a_scrape_gets_its_page(full, body):
    page = served(full.http.post("/v2/scrape", json=body))["data"]
    assert page["markdown"].startswith("# Mock page")


@each_of(MAPS)
def test_a_map_gets_its_links(full, body):
    assert len(served(full.http.post("/v2/map", json=body))["links"]) == 10


@each_of(CRAWLS)
def test_a_crawl_starts_and_can_be_polled(full, body):
    job = served(full.http.post("/v2/crawl", json=body))["id"]
    status = served(full.http.get(f"/v2/crawl/{job}"))
    assert status.keys() >= {"status", "total", "completed", "data"}


@pytest.mark.parametrize("path", N8N_JOBS)
def test_n8n_starts_and_polls_its_other_jobs(full, path):
    job = served(full.http.post(f"/v2/{path}", json=N8N | N8N_JOBS[path]))["id"]
    assert served(full.http.get(f"/v2/{path}/{job}"))["status"] != "failed"


def test_n8n_cancels_a_crawl_with_a_body_in_the_request(full):
    job = served(full.http.post("/v2/crawl", json=N8N_CRAWL | {"url": f"{URL}?late=15"}))["id"]
    reply = full.http.request("DELETE", f"/v2/crawl/{job}", json=N8N)
    assert (reply.status_code, reply.json()["status"]) == (200, "cancelled"), reply.text


def test_n8n_can_test_its_credential(full):
    assert served(full.http.get("/v2/team/credit-usage"))["data"]["remainingCredits"] > 0


def test_n8n_may_choose_no_format(full):
    served(full.http.post("/v2/scrape", json=N8N | {"url": URL} | N8N_PAGE | {"formats": []}))
