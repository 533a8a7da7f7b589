"""Replies that hold research papers."""

from typing import Any, Final, final

import msgspec

from proxy.errors import shorten
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import PaperEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_prose
from proxy.firecrawl.shapes.records import Records, passages_of, rewrite_passages
from proxy.firecrawl.shapes.reply import Reply, decode, not_firecrawl, objects
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape
from proxy.firecrawl.shapes.text import NOTHING, labelled, lines, one_line, text

_decoder: Final = msgspec.json.Decoder(PaperEnvelope)


class PaperList(Records):
    def __init__(self) -> None:
        super().__init__("papers", has_urls=False, has_groups=True)

    def as_text(self, hit: Values) -> str:
        return lines(
            one_line(f"## [{text(hit, 'primaryId', 'paperId')}] {text(hit, 'title')}"),
            labelled("Authors", shorten("; ".join(_names(hit.get("authors"))[:15]), 400)),
            one_line(text(hit, "abstract"))[:600],
        )


@final
class PaperPool(PaperList):
    """Papers that were chosen from a larger pool."""

    def listed(self, envelope: Values) -> tuple[str, Values]:
        body, content = super().listed(envelope)
        content["poolSize"] = envelope.get("poolSize", 0)
        body = f"{body}\n(poolSize={content['poolSize']})"
        if note := text(envelope, "note"):
            return f"{body}\nnote: {note}", content | {"note": note}
        return body, content


@final
class OnePaper(Shape):
    def __init__(self) -> None:
        super().__init__("papers", has_urls=False, has_groups=False)

    def read(self, body: bytes) -> Reply:
        body, found, _ = decode(body, _decoder, None)
        if found.passages is None and found.paper is None:
            raise not_firecrawl()
        hits = 1 if found.passages is None else len(found.passages)
        return Reply(body, {}, hits, found.credits_used)

    def groups_in(self, envelope: Values) -> Values:
        return {}

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        rewrite_passages(envelope, rewrite)

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        envelope = self.envelope(results)
        if "query" in values:
            passages = objects(envelope.get("passages"))
            return as_prose([passages_of(envelope) or NOTHING], {"passages": passages})
        paper = envelope.get("paper") or {}
        return as_prose([_details(paper) if paper else NOTHING], {"paper": paper})


def _details(paper: Values) -> str:
    ids = paper.get("ids")
    pairs = ids.items() if type(ids) is dict else ()
    dates = (("created", text(paper, "createdDate")), ("updated", text(paper, "updateDate")))
    facts = lines(
        labelled("Paper ID", text(paper, "paperId")),
        labelled("IDs", ", ".join(f"{key}:{id_}" for key, each in pairs for id_ in _names(each))),
        labelled("Authors", "; ".join(_names(paper.get("authors")))),
        labelled("Categories", ", ".join(_names(paper.get("categories")))),
        labelled("Dates", "; ".join(f"{event} {date}" for event, date in dates if date)),
    )
    return (
        f"# {one_line(text(paper, 'title'))}\n\n{facts}\n\n## Abstract\n{text(paper, 'abstract')}"
    )


def _names(value: Any) -> list[str]:
    """Firecrawl gives one name, a list of names, or a list of objects with a name."""
    items = value if type(value) is list else [value]
    return [text(item, "name") if type(item) is dict else str(item) for item in items if item]
