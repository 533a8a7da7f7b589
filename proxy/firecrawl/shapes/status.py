"""The status of a job: how far it has come, with its pages so far or its one answer."""

import re
from abc import abstractmethod
from typing import Any, NamedTuple

import msgspec

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit, Metadata, PagesEnvelope, StatusEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_json, as_prose
from proxy.firecrawl.shapes.page import page_as_text, page_as_v1
from proxy.firecrawl.shapes.page_texts import rewrite_page
from proxy.firecrawl.shapes.reply import UNREADABLE, Reply, not_firecrawl, objects, parse
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape
from proxy.firecrawl.shapes.text import indented, labelled, lines, text, warning_line

CANCELLED = "cancelled"
ENDED = ("completed", "failed", CANCELLED)
_MAX_PAGES = 10**9 - 1  # A larger count is cut to this, since forecasts compute with floats.

_skip_in = re.compile(r"[?&]skip=([0-9]{1,15})(?:&|$)").search
_pages = msgspec.json.Decoder(PagesEnvelope)
_answer = msgspec.json.Decoder(StatusEnvelope)


class Status(NamedTuple):
    reply: Reply
    state: str
    completed: int = 0
    total: int = 0
    next: str | None = None  # Firecrawl's link, which it also gives when no page is ready

    def skip_after(self, skip: int) -> int | None:
        """Where the finished pages go on after this reply, which was asked to `skip` some."""
        said = _skip_in(self.next or "")
        after = int(said[1]) if said else skip + self.reply.hits
        return after if self.next and skip < after < self.completed else None


class StatusShape(Shape):
    """Unlike other replies, a status that says `success: false` is an answer: the job failed."""

    forms = ("v2", "v1", "text")

    @abstractmethod
    def read_status(self, body: bytes) -> Status: ...

    @abstractmethod
    def as_text(self, envelope: Values) -> str:
        """As Firecrawl's classic tools give it."""

    @abstractmethod
    def running(self, completed: int, total: int, spent: int) -> Values:
        """The status of a running job, made from its figures alone."""

    def as_v1(self, envelope: Values) -> Values:
        return envelope

    def read(self, body: bytes) -> Reply:
        return self.read_status(body).reply

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        return self.lay_out_envelope(self.envelope(results), form)

    def lay_out_envelope(self, envelope: Values, form: str) -> Layout:
        if form == "text":
            return as_prose([self.as_text(envelope)])
        return as_json(self.as_v1(envelope) if form == "v1" else envelope)


class PagesStatus(StatusShape):
    noun = "pages"
    has_urls = True
    has_groups = True

    def read_status(self, body: bytes) -> Status:
        body, found, _ = parse(body, _pages, _tidy)
        pages = [_as_hit(page.metadata) for page in found.data or ()]
        reply = Reply(body, {"data": pages} if pages else {}, len(pages), found.credits_used)
        completed, total = (min(max(0, n), _MAX_PAGES) for n in (found.completed, found.total))
        return Status(reply, found.status, completed, total, found.next)

    def groups_in(self, envelope: Values) -> Values:
        return envelope

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        for page in objects(envelope.get("data")):
            rewrite_page(page, rewrite)

    def running(self, completed: int, total: int, spent: int) -> Values:
        figures = {"completed": completed, "total": total, "creditsUsed": spent}
        warning = "Firecrawl limits status calls, so the pages are left out until the job ends."
        return {"success": True, "status": "scraping", **figures, "data": [], "warning": warning}

    def as_v1(self, envelope: Values) -> Values:
        return envelope | {"data": [*map(page_as_v1, objects(envelope.get("data")))]}

    def as_text(self, envelope: Values) -> str:
        progress = f"Progress: {envelope.get('completed', 0)}/{envelope.get('total', 0)}"
        pages = map(_page_as_text, objects(envelope.get("data")))
        return "\n\n".join([_heading(envelope, progress), *pages])


class AnswerStatus(StatusShape):
    noun = "answers"
    has_urls = False
    has_groups = False

    def read_status(self, body: bytes) -> Status:
        body, found, _ = parse(body, _answer, None)
        return Status(Reply(body, {}, 1, found.credits_used), found.status)

    def groups_in(self, envelope: Values) -> Values:
        return {}

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        answer: Values = {
            key: envelope[key] for key in ("data", "partial", "message") if key in envelope
        }
        rewrite_page(answer, rewrite)
        envelope |= answer

    def running(self, completed: int, total: int, spent: int) -> Values:
        return {"success": True, "status": "processing"}

    def as_text(self, envelope: Values) -> str:
        if envelope["status"] != "completed":
            return _heading(envelope, "")
        return "\n\n".join(filter(None, [indented(envelope.get("data")), warning_line(envelope)]))


def with_open_pages(envelope: Values) -> Values:
    """The same status, with the pages that were still bytes decoded."""
    try:
        return jsontext.decode_reply(jsontext.encode(envelope))
    except UNREADABLE:
        raise not_firecrawl() from None


def _as_hit(metadata: Metadata | None) -> Hit:
    """Rules judge both the address that was asked for and the one at which its fetch ended."""
    if metadata is None:
        return Hit()
    asked = metadata.source_url
    return Hit(asked if asked and type(asked) is str else metadata.url, metadata=metadata)


def _heading(envelope: Values, progress: str) -> str:
    credits: Any = envelope.get("creditsUsed")
    return lines(
        labelled("Status", text(envelope, "status")),
        progress,
        f"Credits Used: {credits}" if type(credits) is int and credits >= 0 else "",
        labelled("Expires At", text(envelope, "expiresAt")),
        labelled("Next", text(envelope, "next")),
        labelled("Error", text(envelope, "error")),
        warning_line(envelope),
    )


def _page_as_text(page: Values) -> str:
    metadata = page.get("metadata") or {}
    return lines(
        labelled("URL", text(metadata, "url", "sourceURL")),
        labelled("Title", text(metadata, "title")),
        f"Content: {''.join(map(jsontext.as_str, page_as_text(page)))}",
    )


def _tidy(envelope: Values) -> None:
    for page in objects(envelope.get("data")):
        if type(metadata := page.get("metadata")) is dict and metadata.get("url") is None:
            metadata["url"] = ""
