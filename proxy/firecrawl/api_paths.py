"""The paths of Firecrawl's API, so that a call to one that no route serves can be named."""

from proxy.firecrawl.fields import words

_ID = "{id}"
_MORE = "*"  # matches any path below this one

_VERSIONED = words(
    """
    search search/developer search/research/papers search/research/papers/{id}
    search/research/papers/{id}/similar search/{id}/feedback search/* research/* developer/*
    scrape scrape/{id} scrape/{id}/interact map parse parse/*
    crawl crawl/active crawl/ongoing crawl/params-preview crawl/{id} crawl/{id}/errors
    batch/scrape batch/scrape/{id} batch/scrape/{id}/errors
    extract extract/{id} agent agent/{id} agent/*
    browser browser/* interact interact/* monitor monitor/*
    concurrency-check team/queue-status team/activity team/*
    team/credit-usage team/credit-usage/historical team/token-usage team/token-usage/historical
    feedback support/* slack/* keyless/* mcp/action-logs x402/search
    """
)
_ONLY_V1 = words("deep-research deep-research/{id} llmstxt llmstxt/{id} fireclaw")
_PATHS = {
    tuple(path.split("/"))
    for path in (
        *(f"{version}/{path}" for version in ("v1", "v2") for path in _VERSIONED),
        *(f"v1/{path}" for path in _ONLY_V1),
        *words("v0/scrape v0/crawl v0/search v0/* exchange/* labs/*"),
    )
}
_LONGEST = max(map(len, _PATHS))


def api_path(segments: list[str]) -> str | None:
    """The path as our list spells it. The caller's text may hold a key, so it is never returned."""
    given = tuple(segments[: _LONGEST + 1])
    with_id = ((*given[:at], _ID, *given[at + 1 :]) for at in range(len(given)))
    families = ((*given[:at], _MORE) for at in range(len(given)))
    found = next((each for each in (given, *with_id, *families) if each in _PATHS), None)
    return "/" + "/".join(found) if found else None
