"""The reply to a map: a list of links."""

from typing import Final, final

import msgspec

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import LinksEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_json, as_prose
from proxy.firecrawl.shapes.reply import Reply, decode, tidy_hits
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape
from proxy.firecrawl.shapes.text import NOTHING, one_line

_decoder: Final = msgspec.json.Decoder(LinksEnvelope)


@final
class Links(Shape):
    def __init__(self) -> None:
        super().__init__("links", has_urls=True, has_groups=True, forms=("v2", "v1", "text"))

    def read(self, body: bytes) -> Reply:
        body, found, _ = decode(body, _decoder, _tidy)
        return Reply(body, {"links": found.links}, len(found.links), found.credits_used)

    def groups_in(self, envelope: Values) -> Values:
        return envelope

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        """A link has a title and a description, but no text of its page."""

    def render(self, results: Results, form: str) -> bytes:
        if form == "text":
            return _as_text(results).encode()
        if form == "v1":
            envelope = results.reply.envelope(opens_hits=False)
            return jsontext.encode(envelope | {"links": _urls(results)})
        return super().render(results, form)

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        if form == "text":
            return as_prose([_as_text(results) or NOTHING])
        envelope = self.envelope(results, opens_hits=False)
        listed = {"links": _urls(results) if form == "v1" else envelope["links"]}
        return as_json(
            {key: envelope[key] for key in ("id", "warning") if key in envelope} | listed
        )


def _as_text(results: Results) -> str:
    return "\n".join(map(one_line, _urls(results)))


def _urls(results: Results) -> list[str]:
    links = results.reply.groups["links"]
    return [links[position].url for position in results.kept.get("links", range(len(links)))]


def _tidy(envelope: Values) -> None:
    tidy_hits(envelope.get("links"))
