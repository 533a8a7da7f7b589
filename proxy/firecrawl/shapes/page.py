"""The reply to a scrape: one page."""

from typing import Final, final

import msgspec

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit, PageEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_json, as_prose
from proxy.firecrawl.shapes.outline import Outliner
from proxy.firecrawl.shapes.page_texts import rewrite_page
from proxy.firecrawl.shapes.reply import Reply, decode, tidy_page
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape
from proxy.firecrawl.shapes.text import indented, warning_line
from proxy.jsontext import Text

NO_CONTENT: Final = "No content available"

_TEXTS: Final = ("markdown", "html", "rawHtml", "links", "screenshot")  # first, and in this order
_ASIDE: Final = ("metadata", "warning")
_decoder: Final = msgspec.json.Decoder(PageEnvelope)


@final
class Page(Shape):
    def __init__(self) -> None:
        super().__init__(
            "pages",
            has_urls=True,
            has_groups=False,
            forms=("v2", "v1", "text"),
            is_all_or_nothing=True,
        )

    def read(self, body: bytes) -> Reply:
        return _read(body, None)

    def read_outlined(self, body: bytes, outliner: Outliner) -> Reply:
        return _read(body, outliner)

    def groups_in(self, envelope: Values) -> Values:
        return {"page": [envelope["data"]]}

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        rewrite_page(envelope["data"], rewrite)

    def render(self, results: Results, form: str) -> bytes:
        if form == "v2":
            return super().render(results, form)
        envelope = self.envelope(results)
        if form == "text":
            return jsontext.join_utf8(page_as_text(envelope["data"]))
        return jsontext.encode(envelope | {"data": page_as_v1(envelope["data"])})

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        page = self.envelope(results)["data"]
        if form == "text":
            return as_prose(page_as_text(page))
        return as_json(page_as_v1(page) if form == "v1" else page)


def _read(body: bytes, outliner: Outliner | None) -> Reply:
    body, found, outline = decode(body, _decoder, _tidy, outliner)
    metadata = found.data.metadata
    page = Hit(metadata.url if metadata else "", metadata=metadata)
    return Reply(body, {"page": [page]}, 1, found.credits_used, outline=outline)


def page_as_v1(page: Values) -> Values:
    """v1 has two names for the same format, and a client reads the one that it asked for."""
    return page | {"extract": page["json"]} if "json" in page else page


def page_as_text(page: Values) -> list[Text]:
    """Each format that came back, as Firecrawl's classic tool gives them."""
    others = [name for name in page if name not in _TEXTS and name not in _ASIDE]
    parts = [_as_text(name, page[name]) for name in (*_TEXTS, *others) if page.get(name)]
    texts: list[Text] = []
    for part in filter(None, [*(parts or [NO_CONTENT]), warning_line(page)]):
        texts += ["\n\n", part]
    return texts[1:]


def _as_text(name: str, value: object) -> Text:
    if name in ("links", "images") and isinstance(value, list):
        return "\n".join(map(str, value))
    return value if jsontext.is_text(value) else indented(value)


def _tidy(envelope: Values) -> None:
    tidy_page(envelope.get("data"))
