"""The made-up web. What is at a URL follows from the words in its query, such as `?pdf=40`.

Nothing here contacts anything. docs/reference/mock.md lists the words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl, urlencode

import ada_url

from proxy.mock.schemas.common import with_scheme

_SECONDS = r"\d{1,5}(\.\d+)?"
_HOST = r"[\w.:\[\]-]+"

# A value of another form leaves the word unread, so that `?status=open` is an ordinary page.
_WORDS = {
    name: re.compile(rf"(?:{form})(@[1-9]\d{{0,5}})?", re.ASCII)
    for name, form in {
        "pdf": r"[1-9]\d{0,3}|10000",
        "kb": r"\d{1,5}",
        "status": r"[2-5]\d\d",
        "fail": "dead|dns|timeout|processing|unsupported|uncached|injection|blocked|start",
        "redirect": _HOST,
        "host": _HOST,
        "slow": _SECONDS,
        "late": _SECONDS,
        "pages": r"\d{1,6}",
        "credits": r"\d{1,6}",
        "changing": "1",
        "media": "1",
    }.items()
}
_OF_A_WHOLE_SITE = ("host", "pages", "late", "credits", "media")
_X = re.compile(r"https?://((www|mobile)\.)?(x|twitter)\.com/\w{1,15}(/status/\d+)?/?([?#]|$)")

Words = dict[str, str]


def read_words(pairs: list[tuple[str, str]]) -> Words:
    return {
        name: value
        for name, value in pairs
        if name in _WORDS
        and _WORDS[name].fullmatch(value)
        and (name not in ("host", "redirect") or ada_url.check_url("http://" + value.split("@")[0]))
    }


def words_in(text: str) -> Words:
    """The words of a search's query or of a prompt, where spaces part them."""
    return read_words(re.findall(r"(?<!\S)(\w+)=(\S+)", text)) if "=" in text else {}


def for_position(words: Words, position: int) -> Words:
    """`pdf=40@3` holds for every third page or hit, and not for the start, which is number 0."""
    chosen = {}
    for name, text in words.items():
        value, _, every = text.partition("@")
        if not every or (position and position % int(every) == 0):
            chosen[name] = value
    return chosen


def link(scheme: str, host: str, path: str, words: Words, position: int) -> str:
    """A page of a site, or a hit of a search. Its URL holds the words that are true of it."""
    if not words:
        return f"{scheme}//{host}{path}"
    own = for_position(words, position)
    origin = f"{scheme}//{own.get('host', host)}"
    if _X.match(f"{origin}/mock"):
        path = f"/mock/status/{position}"
    query = urlencode({name: own[name] for name in own if name not in _OF_A_WHOLE_SITE}, safe=":")
    return f"{origin}{path}?{query}" if query else origin + path


@dataclass(frozen=True)
class Place:
    """What a URL leads to."""

    asked: ada_url.URL
    final: ada_url.URL  # where redirects end
    site: Words  # for the pages under this one
    words: Words  # for this page

    @staticmethod
    @lru_cache(1024)  # A load test asks for the same few URLs again and again.
    def at(text: str) -> "Place":
        asked = final = ada_url.URL(with_scheme(text))
        site = read_words(parse_qsl(asked.search[1:]))
        words = for_position(site, 0)
        if "redirect" in words:
            del site["redirect"]
            query = f"?{urlencode(site, safe='@:')}" if site else ""
            final = ada_url.URL(f"{asked.protocol}//{words['redirect']}{asked.pathname}{query}")
        return Place(asked, final, site, words)

    @cached_property
    def is_on_x(self) -> bool:
        """Firecrawl decides this before it fetches, so a redirect to X does not count."""
        return bool(_X.match(self.asked.href))

    @cached_property
    def pdf_pages(self) -> int:
        """0 if this is no PDF."""
        default = 3 if self.final.pathname.lower().endswith(".pdf") else 0
        return 0 if self.is_on_x else int(self.words.get("pdf", default))

    def links(self) -> Iterator[str]:
        """The other pages of the site that starts here."""
        scheme, host, base = self.final.protocol, self.final.host, self.final.pathname.rstrip("/")
        for n in range(1, int(self.words.get("pages", 10))):
            yield link(scheme, host, f"{base}{'' if n % 2 else '/docs'}/page-{n}", self.site, n)


def is_under(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")
