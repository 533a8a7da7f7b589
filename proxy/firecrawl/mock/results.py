"""Made-up results, on domains that are reserved for examples."""

from proxy.firecrawl.catalogue import Values

_DOMAINS = ("example.com", "example.org", "example.net")
_NOTE = "Made up by the firescreen mock."


def search_hit(source: str, query: str, position: int, formats: list[str]) -> Values:
    url = f"https://{source}{position}.{_DOMAINS[(position - 1) % 3]}/mock"
    hit: Values = {"url": url, "title": f"Mock result {position} for {query}"}
    if source == "news":
        hit |= {"snippet": _NOTE, "date": "2 days ago"}
    elif source == "images":
        hit |= {"imageUrl": f"{url}.png", "imageWidth": 640, "imageHeight": 480}
    else:
        hit["description"] = _NOTE
    hit["position"] = position
    if formats:
        page = f"{_NOTE} No page was fetched. " * 20
        forms = {"markdown": f"# Mock page\n\n{page}", "links": [url], "json": {"mock": True}}
        hit |= {name: forms.get(name, page) for name in formats}
        hit["metadata"] = {"sourceURL": url, "statusCode": 200}
    return hit


def developer_hit(query: str, position: int, passage_count: int) -> Values:
    return {
        "id": f"doc:mock-{position}",
        "type": "doc",
        "url": f"https://docs{position}.{_DOMAINS[(position - 1) % 3]}/mock",
        "title": f"Mock document {position} for {query}",
        "passages": passages(passage_count),
    }


def paper(name: str) -> Values:
    return {
        "paperId": name,
        "primaryId": name,
        "ids": {"mock": [name]},
        "title": f"Mock paper {name}",
        "abstract": _NOTE,
        "authors": ["Mock Author A", "Mock Author B"],
        "categories": ["cs.IR"],
        "createdDate": "2020-01-01",
        "updateDate": "2020-01-02",
        "score": 0.5,
    }


def passages(count: int) -> list[Values]:
    return [{"text": f"Passage {index + 1}. {_NOTE}", "score": 0.5} for index in range(count)]
