"""The reply of an index: one list, under `results`. It is laid out as Firecrawl's tools do."""

from abc import abstractmethod
from typing import Final, final

import msgspec

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import RecordsEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_prose
from proxy.firecrawl.shapes.reply import Reply, decode, objects, tidy_hits
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape
from proxy.firecrawl.shapes.text import NOTHING, lines, one_line, text

_decoder: Final = msgspec.json.Decoder(RecordsEnvelope)


class Records(Shape):
    @abstractmethod
    def as_text(self, hit: Values) -> str: ...

    def read(self, body: bytes) -> Reply:
        body, found, _ = decode(body, _decoder, _tidy)
        return Reply(body, {"results": found.results}, len(found.results), found.credits_used)

    def groups_in(self, envelope: Values) -> Values:
        return envelope

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        for hit in envelope["results"]:
            rewrite_passages(hit, rewrite)

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        body, content = self.listed(self.envelope(results))
        return as_prose([body], content)

    def listed(self, envelope: Values) -> tuple[str, Values]:
        """The text, and the structured content."""
        hits = envelope["results"]
        return "\n\n".join(map(self.as_text, hits)) or NOTHING, {"results": hits}


@final
class Documents(Records):
    def __init__(self) -> None:
        super().__init__("documents", has_urls=True, has_groups=True)

    def as_text(self, hit: Values) -> str:
        name, url = text(hit, "id"), text(hit, "url")
        heading = one_line(f"## [{name}] ({name.partition(':')[0]}) {text(hit, 'title')}".rstrip())
        return lines(heading, "" if url in name else one_line(url), passages_of(hit))


def passages_of(holder: Values) -> str:
    return "\n---\n".join(text(passage, "text") for passage in objects(holder.get("passages")))


def rewrite_passages(holder: Values, rewrite: Rewrite) -> None:
    for passage in objects(holder.get("passages")):
        if type(passage.get("text")) is str:
            passage["text"] = jsontext.as_str(rewrite(passage["text"]))


def _tidy(envelope: Values) -> None:
    tidy_hits(envelope.get("results"))
