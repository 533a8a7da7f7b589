"""Seeded queries and upstream replies, the same on every run.

Hosts, URLs and text vary as they do on the web, so that no subject gains from remembering the last
reply. One search reply in ten holds a denied host, and so has to be rewritten. So does every other
map. One page in five was reached through a redirect.
"""

import json
import uuid
from collections.abc import Callable
from functools import cache, partial
from random import Random
from typing import Any

Json = dict[str, Any]

DENIED = ("pastebin.com", "reddit.com", "pinterest.com", "quora.com", "content-farm.example")
LINKS = 100_000
_SYLLABLES = [first + vowel for first in "bcdfghklmnprstvw" for vowel in "aeiou"]
_NON_ASCII = ("café", "Zürich", "naïve", "—", "it’s", "東京", "поиск", "€20", "🚀")  # noqa: RUF001
_ESCAPED = ('"quoted"', "C:\\Users", "a\tb")

_seeded = Random(0)
_WORDS = ["".join(_seeded.choices(_SYLLABLES, k=_seeded.randint(1, 4))) for _ in range(5000)]
_VOCABULARY = _WORDS + list(_NON_ASCII + _ESCAPED) * 8


def encode(value: object) -> bytes:
    """JSON as Firecrawl writes it: compact, with non-ASCII text as UTF-8."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _text(random: Random, words: int) -> str:
    return " ".join(random.choices(_VOCABULARY, k=words)).capitalize()


def _host(random: Random) -> str:
    prefix = random.choice(("", "", "www.", "www.", "docs.", "blog.", "en.m."))
    suffix = random.choice(("com", "com", "com", "org", "io", "dev", "net", "de", "co.uk"))
    return f"{prefix}{''.join(random.choices(_WORDS, k=2))}.{suffix}"


def _url(random: Random, host: str = "") -> str:
    slug = "-".join(random.choices(_WORDS, k=random.randint(1, 4)))
    tail = random.choice(("", "", "", "/", ".html", "?page=2&ref=feed", "#usage", "/caf%C3%A9"))
    return f"https://{host or _host(random)}/{random.choice(_WORDS)}/{slug}{tail}"


def _markdown(random: Random, size: int) -> str:
    blocks = (
        f"## {_text(random, 4)}\n\n{_text(random, 60)}.\n\n"
        f"- [{_text(random, 3)}]({_url(random)})\n- {_text(random, 9)}\n"
        for _ in range(size // 525)
    )
    return "\n".join(blocks)


def _page(random: Random, url: str, size: int) -> Json:
    end = _url(random) if random.random() < 0.2 else url
    metadata = {"title": _text(random, 7), "sourceURL": url, "url": end, "statusCode": 200}
    return {"markdown": _markdown(random, size), "metadata": metadata | {"creditsUsed": 1}}


def _scrape(random: Random, _number: int, size: int) -> Json:
    return {"data": _page(random, _url(random), size)}


def _map(random: Random, number: int) -> Json:
    """One site. Firecrawl has a title and a description only for the pages in its index."""
    site = _host(random)
    hosts = random.choices([site, site, f"docs.{site}", f"blog.{site}"], k=LINKS)
    if number % 2:
        hosts[random.randrange(LINKS)] = random.choice(DENIED)
    links: list[Json] = [
        {"url": _url(random, f"{host}/{position}")} for position, host in enumerate(hosts)
    ]
    for link in links[::3]:
        link |= {"title": _text(random, 7), "description": _text(random, 20)}
    return {"links": links}


def _search(random: Random, number: int, hits: int, page_size: int = 0) -> Json:
    urls = [_url(random) for _ in range(hits)]
    if number % 10 == 9:
        urls[random.randrange(hits)] = _url(random, "www." + random.choice(DENIED))
    web: list[Json] = [
        {"url": url, "title": _text(random, 7), "description": _text(random, 28), "position": rank}
        for rank, url in enumerate(urls, 1)
    ]
    if page_size:
        for hit in web:
            hit |= _page(random, hit["url"], page_size)
    return {
        "data": {"web": web},
        "creditsUsed": hits // 5 + (hits if page_size else 0),
        "id": str(uuid.UUID(int=random.getrandbits(128), version=4)),
    }


def _developer(random: Random, number: int) -> Json:
    return {
        "results": [
            {
                "id": f"doc:{random.getrandbits(48):x}",
                "type": "doc",
                "url": hit["url"],
                "title": hit["title"],
                "passages": [{"text": hit["description"]}],
            }
            for hit in _search(random, number, 10)["data"]["web"]
        ]
    }


def _paper(random: Random) -> Json:
    arxiv = f"2401.{random.randrange(100_000):05}"
    return {
        "paperId": str(random.getrandbits(48)),
        "primaryId": f"arxiv:{arxiv}",
        "ids": {"arxiv": [arxiv]},
        "title": _text(random, 9),
        "abstract": _text(random, 150),
    }


def _papers(random: Random, _number: int) -> Json:
    return {"results": [_paper(random) | {"score": random.random()} for _ in range(10)]}


# For each kind of reply: how many rotate, and what makes one.
_KINDS: dict[str, tuple[int, Callable[[Random, int], Json]]] = {
    "small": (1000, partial(_search, hits=10)),
    "hundred": (200, partial(_search, hits=100)),
    "pages": (200, partial(_search, hits=10, page_size=24_500)),
    "huge": (10, partial(_search, hits=100, page_size=24_500)),
    "brief": (200, partial(_search, hits=10, page_size=2_700)),
    "lengthy": (20, partial(_search, hits=10, page_size=100_000)),
    "page": (200, partial(_scrape, size=30_000)),
    "chapter": (80, partial(_scrape, size=250_000)),
    "book": (20, partial(_scrape, size=1_000_000)),
    "links": (2, _map),
    "developer": (500, _developer),
    "papers": (100, _papers),
    "paper": (500, lambda random, _: {"paper": _paper(random)}),
}
_OPERATIONS = {"page": "scrape", "chapter": "scrape", "book": "scrape", "links": "map"}


def operation(kind: str) -> str:
    """Of `search`, `scrape` and `map`, the one that brings this kind of reply."""
    return _OPERATIONS.get(kind, "search")


@cache
def replies(kind: str) -> list[bytes]:
    count, make = _KINDS[kind]
    random = Random(kind)
    return [encode({"success": True} | make(random, number)) for number in range(count)]


def queries(count: int) -> list[str]:
    random = Random("queries")
    return [_text(random, random.randint(3, 9)) for _ in range(count)]


def url_for(query: str) -> str:
    return _url(Random(query))


def domains(count: int) -> list[str]:
    """A deny list of this length that removes the same hits as `DENIED` alone."""
    random = Random("domains")
    return [*DENIED, *(f"x{n}-{_host(random)}" for n in range(count - len(DENIED)))]


@cache
def block_list(count: int) -> str:
    """The same as a file in the hosts format, in which most lists are published."""
    return "".join(f"0.0.0.0 {domain}\n" for domain in domains(count))
