"""The reply to a search: groups of hits, each of which may hold its page."""

from typing import Final, final

import msgspec

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import HitsEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_prose
from proxy.firecrawl.shapes.outline import Outliner
from proxy.firecrawl.shapes.page_texts import rewrite_page
from proxy.firecrawl.shapes.reply import Reply, decode, objects, tidy_hits
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape
from proxy.firecrawl.shapes.text import NOTHING, long_text, one_line, text, warning_line
from proxy.jsontext import Text

SNIPPET_LENGTH: Final = 280

_KNOWN_GROUPS: Final = ("web", "news", "images")
_decoder: Final = msgspec.json.Decoder(HitsEnvelope)


@final
class Hits(Shape):
    def __init__(self) -> None:
        super().__init__(
            "hits", has_urls=True, has_groups=True, forms=("v2", "v1", "sources", "text")
        )

    def read(self, body: bytes) -> Reply:
        return _read(body, None)

    def read_outlined(self, body: bytes, outliner: Outliner) -> Reply:
        return _read(body, outliner)

    def groups_in(self, envelope: Values) -> Values:
        if type(envelope["data"]) is list:  # v1 has one group, with no name
            envelope["data"] = {"web": envelope["data"]}
        groups: Values = envelope["data"]
        return groups

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        for name in reply.groups:
            for hit in envelope["data"][name]:
                rewrite_page(hit, rewrite)

    def passes_on(self, form: str, *, is_tool: bool) -> bool:
        return form == "v2"

    def render(self, results: Results, form: str) -> bytes:
        reply = results.reply
        if form == "v2":
            is_changed = results.kept or results.rewrite or reply.is_v1
            return self.encoded(results) if is_changed else reply.body
        envelope = self.envelope(results)
        hits = _hits_in(envelope, reply)
        if form == "text":
            return jsontext.join_utf8(_as_text(hits))
        if form == "sources":
            sources = [_as_source(hit) for hit in hits]
            truncated = results.is_cut_short
            return jsontext.encode({"success": True, "sources": sources, "truncated": truncated})
        for hit in hits:
            if "snippet" in hit or "abstract" in hit:
                hit["description"] = _description(hit)
        envelope.pop("creditsUsed", None)
        return jsontext.encode(envelope | {"data": hits})

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        if form == "text":
            hits = _hits_in(self.envelope(results), results.reply)
            return as_prose(_as_text(hits) if hits else [NOTHING])
        body = self.render(results, form)
        return Layout(jsontext.escape(body), body)


def _read(body: bytes, outliner: Outliner | None) -> Reply:
    body, found, outline = decode(body, _decoder, _tidy, outliner)
    data, credits = found.data, found.credits_used
    if isinstance(data, dict):
        return Reply(body, data, sum(len(hits) for hits in data.values()), credits, False, outline)
    return Reply(body, {"web": data}, len(data), credits, True, outline)


def _hits_in(envelope: Values, reply: Reply) -> list[Values]:
    web_first = sorted(reply.groups, key=lambda name: name != "web")
    return [hit for name in web_first for hit in envelope["data"][name]]


def _tidy(envelope: Values) -> None:
    """Under `data`, a key is a group if it is a known one or holds objects."""
    data = envelope.get("data")
    if not isinstance(data, dict):
        return tidy_hits(data)
    envelope["data"] = {
        name: value
        for name, value in data.items()
        if (name in _KNOWN_GROUPS and value is not None) or objects(value)
    }
    for hits in data.values():
        tidy_hits(hits)
    return None


def _description(hit: Values) -> str:
    return text(hit, "description", "snippet", "abstract")


def _paper_id(hit: Values) -> str:
    """The category `research` may be answered with papers, which have an id and often no URL."""
    return text(hit, "primaryId", "paperId")


def _as_text(hits: list[Values]) -> list[Text]:
    """Each page stands alone in the list, and all that lies between two pages is one text."""
    texts: list[Text] = []
    between: list[str] = []
    for hit in hits:
        between.append(_heading(hit))
        if markdown := long_text(hit, "markdown"):
            texts += ["\n\n".join([*between, "Content:\n"]), markdown]
            between = [""]
    return [*texts, "\n\n".join(between)]


def _heading(hit: Values) -> str:
    paper_id, url = one_line(_paper_id(hit)), one_line(text(hit, "url"))
    lines = f"Paper ID: {paper_id}\n" if paper_id else ""
    lines += f"URL: {url}\n" if url or not paper_id else ""
    lines += (
        f"Title: {one_line(text(hit, 'title')) or 'No title'}\n"
        f"Description: {one_line(_description(hit)) or 'No description'}"
    )
    return f"{lines}\n{warning_line(hit)}" if hit.get("warning") else lines


def _opening(markdown: Text) -> str:
    """Its first characters, after any white space."""
    start = jsontext.as_str(jsontext.cut(markdown, 2 * SNIPPET_LENGTH)).lstrip()
    if len(start) < SNIPPET_LENGTH:
        start = jsontext.as_str(markdown).lstrip()
    return start[:SNIPPET_LENGTH]


def _as_source(hit: Values) -> Values:
    snippet = _description(hit) or _opening(long_text(hit, "markdown"))
    source = {"url": text(hit, "url"), "title": text(hit, "title"), "snippet": snippet}
    if paper_id := _paper_id(hit):
        source["paperId"] = paper_id
    published = text(hit, "publishedAt")
    if not published and type(metadata := hit.get("metadata")) is dict:
        published = text(metadata, "publishedAt", "publishedTime")
    return source | {"publishedAt": published} if published else source
