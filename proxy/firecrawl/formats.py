"""The four reply formats."""

from msgspec import Struct

from proxy import jsontext
from proxy.firecrawl.catalogue import Values
from proxy.firecrawl.reply import Reply, objects

SNIPPET_LENGTH = 280
PAGE_TEXTS = ("markdown", "html", "rawHtml", "summary")


class Results(Struct, gc=False):
    """A reply, and what the result rules made of it."""

    reply: Reply
    kept: dict[str, list[int]]  # positions, for the groups that lost hits
    removed: int = 0
    truncated: bool = False
    max_chars: int | None = None


def render(results: Results, form: str) -> bytes:
    reply = results.reply
    if form == "v2" and not (results.kept or results.max_chars or reply.is_v1):
        return reply.body
    whole = envelope(results, opens_hits=form != "v2")
    if form == "v2":
        return jsontext.encode(whole)
    groups = sorted(reply.groups, key=lambda name: name != "web")
    hits = [hit for name in groups for hit in whole["data"][name]]
    if form == "text":
        return "\n\n".join(map(_as_text, hits)).encode()
    if form == "sources":
        sources = [_as_source(hit) for hit in hits]
        return jsontext.encode(
            {"success": True, "sources": sources, "truncated": results.truncated}
        )
    for hit in hits:
        if "snippet" in hit:
            hit["description"] = _description(hit)
    whole.pop("creditsUsed", None)
    return jsontext.encode(whole | {"data": hits})


def envelope(results: Results, opens_hits: bool = True) -> Values:
    """Firecrawl's v2 envelope, with the result rules applied."""
    reply = results.reply
    whole = reply.envelope(opens_hits=opens_hits or bool(results.max_chars))
    if reply.is_v1:
        whole["data"] = {"web": whole["data"]}
    holder = whole["data"] if reply.is_search else whole
    for name, positions in results.kept.items():
        holder[name] = [holder[name][position] for position in positions]
    if results.max_chars:
        for hit in [whole, *(hit for name in reply.groups for hit in holder[name])]:
            _cut(hit, PAGE_TEXTS, results.max_chars)
            for passage in objects(hit.get("passages")):
                _cut(passage, ("text",), results.max_chars)
    return whole


def text(holder: Values, *keys: str) -> str:
    """The first of `keys` that holds text."""
    for key in keys:
        if (value := holder.get(key)) and type(value) is str:
            return value
    return ""


def one_line(value: str) -> str:
    """So that a page's own text cannot pass for another hit."""
    return value if value.isprintable() else " ".join(value.split())


def _cut(holder: Values, keys: tuple[str, ...], length: int) -> None:
    for key in keys:
        if type(holder.get(key)) is str:
            holder[key] = holder[key][:length]


def _description(hit: Values) -> str:
    return text(hit, "description", "snippet")


def _as_text(hit: Values) -> str:
    lines = (
        f"URL: {one_line(text(hit, 'url'))}\n"
        f"Title: {one_line(text(hit, 'title')) or 'No title'}\n"
        f"Description: {one_line(_description(hit)) or 'No description'}"
    )
    markdown = text(hit, "markdown")
    return f"{lines}\n\nContent:\n{markdown}" if markdown else lines


def _as_source(hit: Values) -> Values:
    snippet = _description(hit) or text(hit, "markdown").lstrip()[:SNIPPET_LENGTH]
    source = {"url": text(hit, "url"), "title": text(hit, "title"), "snippet": snippet}
    published = text(hit, "publishedAt")
    if not published and type(metadata := hit.get("metadata")) is dict:
        published = text(metadata, "publishedAt", "publishedTime")
    return source | {"publishedAt": published} if published else source
