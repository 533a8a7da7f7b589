"""A reply from Firecrawl. Only the keys that rules read are decoded, until a rule changes one."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from time import time
from typing import Any, Final, TypeVar, final

import msgspec
from msgspec import Raw

from proxy import jsontext
from proxy.errors import Refusal
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import Envelope, Hit, Metadata
from proxy.firecrawl.shapes.layout import Layouts
from proxy.firecrawl.shapes.outline import Outline, Outliner, with_json_texts

MAX_CREDITS: Final = 10**9  # A larger figure cannot be a real price.
UNREADABLE: Final = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

# An outline saves time only for long texts, which is from this many bytes for each hit.
_LONG_HIT: Final = 4 << 10
# A reply can be outlined as it is read, which spares a second scan. One above these sizes first
# waits for room, since an outline could take far more memory than its bytes.
_LEAST_OUTLINED: Final = 16 << 10
_MOST_OUTLINED: Final = 4 << 20

T = TypeVar("T")
E = TypeVar("E", bound=Envelope)

_unopened: Final = msgspec.json.Decoder(
    dict[str, dict[str, list[Raw]] | list[Raw] | str | int | float | bool | None]
)


@final
class Reply:
    __slots__ = (
        "body",
        "credits",
        "groups",
        "hits",
        "is_shared",
        "is_v1",
        "layouts",
        "outline",
        "passes",
    )

    def __init__(
        self,
        body: bytes,
        groups: dict[str, list[Hit]],
        hits: int,
        credits: Any,
        is_v1: bool = False,
        outline: Outline | None = None,
    ) -> None:
        self.body = body
        self.groups = groups
        self.hits = hits
        self.credits = credits_in(credits)  # as Firecrawl reports them
        self.is_v1 = is_v1
        self.outline = outline
        self.is_shared = False  # whether many calls get it
        self.layouts: Layouts | None = None  # only where it is shared and large
        self.passes: object = None  # names the result rules that last removed none of its hits

    def envelope(self, *, opens_hits: bool) -> Values:
        """The whole body, as a copy that may be changed.

        Unless they are opened, hits may stay as bytes. Even then a page's long texts may, so read
        those as `jsontext.Text`.
        """
        try:
            outline = self.outline
            if outline is None and not opens_hits:
                with suppress(msgspec.ValidationError):
                    return _unopened.decode(self.body)
            if outline is None and len(self.body) > _LONG_HIT * max(1, self.hits):
                outline = with_json_texts(self.body)
            return jsontext.decode_reply(self.body) if outline is None else outline.envelope()
        except UNREADABLE:
            raise not_firecrawl() from None

    def with_body(self, envelope: Values) -> "Reply":
        """The same hits in an envelope that was changed."""
        return Reply(jsontext.encode(envelope), self.groups, self.hits, self.credits, self.is_v1)

    def pages(self) -> list[Metadata]:
        return [hit.metadata for hits in self.groups.values() for hit in hits if hit.metadata]

    def page_credits(self) -> int | None:
        """What its pages say that they cost, or None if none says. A failed one says nothing."""
        total = None
        for page in self.pages():
            if (figure := credits_in(page.credits_used)) is not None:
                total = (total or 0) + figure
        return total

    def age(self) -> float:
        """Seconds for which the oldest of its pages had been in Firecrawl's own cache."""
        ages = [0.0]
        for page in self.pages():
            with suppress(TypeError, ValueError):
                ages.append(time() - datetime.fromisoformat(page.cached_at).timestamp())
        return max(ages)


def decode(
    body: bytes,
    decoder: "msgspec.json.Decoder[E]",
    tidy: Callable[[Values], None] | None,
    outliner: Outliner | None = None,
) -> tuple[bytes, E, Outline | None]:
    """`parse`, for a reply that must say that it succeeded."""
    parsed = parse(body, decoder, tidy, outliner)
    if not parsed[1].success:
        raise not_firecrawl()
    return parsed


def parse(
    body: bytes,
    decoder: "msgspec.json.Decoder[T]",
    tidy: Callable[[Values], None] | None,
    outliner: Outliner | None = None,
) -> tuple[bytes, T, Outline | None]:
    """The body and what rules read of it. `tidy` gets an unusual envelope into the usual form."""
    outline = None
    if outliner is not None and _LEAST_OUTLINED < len(body) <= _MOST_OUTLINED:
        outline = outliner(body)
    # msgspec does not check the text that it skips.
    if outline is None or not outline.is_checked:
        clean = jsontext.as_utf8(body)
        if clean is not body:
            body, outline = clean, None
    try:
        try:
            return body, decoder.decode(body if outline is None else outline.frame), outline
        except msgspec.DecodeError:
            body = jsontext.mend(body)
            envelope = msgspec.json.decode(body, type=Values)
            if tidy is not None:
                tidy(envelope)
            return body, msgspec.convert(envelope, decoder.type), None
    except UNREADABLE:
        raise not_firecrawl() from None


def tidy_hits(hits: Any) -> None:
    """Treat a URL that is not text as a missing one, so that the domain rules remove its hit."""
    for hit in objects(hits):
        hit |= {key: "" for key in ("url", "imageUrl") if type(hit.get(key)) is not str}
        if type(page := hit.get("metadata")) is not dict:
            hit["metadata"] = None
        elif type(page.get("url")) is not str:
            page["url"] = ""


def tidy_page(page: Any) -> None:
    """Treat a page whose address is null as one that has no address."""
    metadata = page.get("metadata") if type(page) is dict else None
    if type(metadata) is dict and metadata.get("url") is None:
        metadata["url"] = ""


def credits_in(figure: Any) -> int | None:
    """None if the figure is not a price. A server that does not bill says -1, for example."""
    if type(figure) is int:
        return figure if 0 <= figure < MAX_CREDITS else None
    return math.ceil(figure) if type(figure) is float and 0 <= figure < MAX_CREDITS else None


def objects(value: Any) -> list[Values]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def not_firecrawl() -> Refusal:
    message = "The upstream answered 200 with something that is not a Firecrawl reply"
    return Refusal("UPSTREAM_ERROR", message, rule="upstream")
