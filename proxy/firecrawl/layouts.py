"""Results of the index operations, laid out as Firecrawl's MCP tools lay them out."""

from typing import Any

from proxy.errors import shorten
from proxy.firecrawl.catalogue import DEVELOPER_SEARCH, PAPER, PAPERS, Operation, Values
from proxy.firecrawl.formats import one_line, text
from proxy.firecrawl.reply import objects

NOTHING = "(no results)"


def lay_out(operation: Operation, sent: Values, envelope: Values) -> tuple[str, Values]:
    """The text for a model, and the structured content beside it."""
    if operation is PAPER:
        if "query" in sent:
            passages = objects(envelope.get("passages"))
            return _passages(envelope) or NOTHING, {"passages": passages}
        paper = envelope.get("paper") or {}
        return _details(paper) if paper else NOTHING, {"paper": paper}
    hits = envelope["results"]
    layout = _developer_hit if operation is DEVELOPER_SEARCH else _paper_hit
    body = "\n\n".join(map(layout, hits)) or NOTHING
    if operation in (DEVELOPER_SEARCH, PAPERS):
        return body, {"results": hits}
    content = {"results": hits, "poolSize": envelope.get("poolSize", 0)}
    body += f"\n(poolSize={content['poolSize']})"
    if note := text(envelope, "note"):
        return f"{body}\nnote: {note}", content | {"note": note}
    return body, content


def _developer_hit(hit: Values) -> str:
    name, url = text(hit, "id"), text(hit, "url")
    heading = one_line(f"## [{name}] ({name.partition(':')[0]}) {text(hit, 'title')}".rstrip())
    return _lines(heading, "" if url in name else one_line(url), _passages(hit))


def _paper_hit(hit: Values) -> str:
    return _lines(
        one_line(f"## [{text(hit, 'primaryId', 'paperId')}] {text(hit, 'title')}"),
        _labelled("Authors", shorten("; ".join(_names(hit.get("authors"))[:15]), 400)),
        one_line(text(hit, "abstract"))[:600],
    )


def _details(paper: Values) -> str:
    ids = paper.get("ids")
    pairs = ids.items() if type(ids) is dict else ()
    dates = (("created", text(paper, "createdDate")), ("updated", text(paper, "updateDate")))
    facts = _lines(
        _labelled("Paper ID", text(paper, "paperId")),
        _labelled("IDs", ", ".join(f"{key}:{id_}" for key, each in pairs for id_ in _names(each))),
        _labelled("Authors", "; ".join(_names(paper.get("authors")))),
        _labelled("Categories", ", ".join(_names(paper.get("categories")))),
        _labelled("Dates", "; ".join(f"{event} {date}" for event, date in dates if date)),
    )
    return (
        f"# {one_line(text(paper, 'title'))}\n\n{facts}\n\n## Abstract\n{text(paper, 'abstract')}"
    )


def _passages(holder: Values) -> str:
    return "\n---\n".join(text(passage, "text") for passage in objects(holder.get("passages")))


def _names(value: Any) -> list[str]:
    """Firecrawl gives one name, a list of names, or a list of objects with a name."""
    items = value if type(value) is list else [value]
    return [text(item, "name") if type(item) is dict else str(item) for item in items if item]


def _labelled(label: str, value: str) -> str:
    return f"{label}: {one_line(value)}" if value else ""


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
