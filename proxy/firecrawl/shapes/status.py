"""The status of a job: how far it has come, with its pages so far or its one answer."""

import re
from abc import abstractmethod
from typing import Any, Final, NamedTuple, final

import msgspec

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Hit, Metadata, PagesEnvelope, StatusEnvelope
from proxy.firecrawl.shapes.layout import Layout, as_json, as_prose
from proxy.firecrawl.shapes.outline import Outliner, with_json_texts, with_plain_texts
from proxy.firecrawl.shapes.page import page_as_text, page_as_v1
from proxy.firecrawl.shapes.page_texts import rewrite_page
from proxy.firecrawl.shapes.reply import UNREADABLE, Reply, not_firecrawl, objects, parse, tidy_page
from proxy.firecrawl.shapes.shape import Rewrite, Shape
from proxy.firecrawl.shapes.text import indented, labelled, lines, text, warning_line
from proxy.jsontext import Text

CANCELLED: Final = "cancelled"
ENDED: Final = ("completed", "failed", CANCELLED)
_MAX_PAGES: Final = 10**9 - 1  # A larger count is cut to this, since forecasts compute with floats.

_FORMS: Final = ("v2", "v1", "text")
_skip_in: Final = re.compile(r"[?&]skip=([0-9]{1,15})(?:&|$)").search
_pages: Final = msgspec.json.Decoder(PagesEnvelope)
_answer: Final = msgspec.json.Decoder(StatusEnvelope)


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

    @abstractmethod
    def read_status(self, body: bytes) -> Status: ...

    @abstractmethod
    def texts(self, envelope: Values) -> list[Text]:
        """The pieces of the status as text, laid out as Firecrawl's classic tools do."""

    @abstractmethod
    def running(self, completed: int, total: int, spent: int) -> Values:
        """The status of a running job, made from its figures alone."""

    def as_v1(self, envelope: Values) -> Values:
        return envelope

    def read(self, body: bytes) -> Reply:
        return self.read_status(body).reply

    def as_text(self, envelope: Values) -> str:
        return "".join(map(jsontext.as_str, self.texts(envelope)))

    def render_envelope(self, envelope: Values, form: str) -> bytes:
        """As a REST route gives it. Its pages need not be opened yet."""
        if form == "v2":
            return jsontext.encode(envelope)
        outliner = with_plain_texts if form == "text" else with_json_texts
        opened = with_open_pages(envelope, outliner if self.has_groups else None)
        if form == "text":
            return jsontext.join_utf8(self.texts(opened))
        return jsontext.encode(self.as_v1(opened))

    def lay_out_envelope(self, envelope: Values, form: str) -> Layout:
        if form == "text":
            return as_prose(self.texts(envelope))
        return as_json(self.as_v1(envelope) if form == "v1" else envelope)


@final
class PagesStatus(StatusShape):
    def __init__(self) -> None:
        super().__init__("pages", has_urls=True, has_groups=True, forms=_FORMS)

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

    def texts(self, envelope: Values) -> list[Text]:
        progress = f"Progress: {envelope.get('completed', 0)}/{envelope.get('total', 0)}"
        texts: list[Text] = [_heading(envelope, progress)]
        for page in objects(envelope.get("data")):
            texts += [f"\n\n{_page_heading(page)}", *page_as_text(page)]
        return texts


@final
class AnswerStatus(StatusShape):
    def __init__(self) -> None:
        super().__init__("answers", has_urls=False, has_groups=False, forms=_FORMS)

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

    def texts(self, envelope: Values) -> list[Text]:
        if envelope["status"] != "completed":
            return [_heading(envelope, "")]
        return ["\n\n".join(filter(None, [indented(envelope.get("data")), warning_line(envelope)]))]


def with_open_pages(envelope: Values, outliner: Outliner | None = None) -> Values:
    """The same status, with the pages that were still bytes decoded."""
    try:
        body = jsontext.encode(envelope)
        outline = None if outliner is None else outliner(body)
        return jsontext.decode_reply(body) if outline is None else outline.envelope()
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


def _page_heading(page: Values) -> str:
    metadata = page.get("metadata") or {}
    return lines(
        labelled("URL", text(metadata, "url", "sourceURL")),
        labelled("Title", text(metadata, "title")),
        "Content: ",
    )


def _tidy(envelope: Values) -> None:
    for page in objects(envelope.get("data")):
        tidy_page(page)
