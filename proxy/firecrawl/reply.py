"""Reading Firecrawl's replies. Only the keys that rules need are decoded until one changes."""

import math
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from proxy import jsontext
from proxy.errors import Refusal, shorten
from proxy.firecrawl.catalogue import PAPER, SEARCH, Operation, Values

KNOWN_GROUPS = ("web", "news", "images")
MAX_CREDITS = 10**9  # a figure past this is no price


class Page(Struct, gc=False):
    url: str = ""  # where the fetch ended, after any redirects


class Hit(Struct, gc=False, rename="camel"):
    url: str = ""
    image_url: str = ""
    paper_id: Any = None
    metadata: Page | None = None

    @property
    def page_url(self) -> str:
        return self.metadata.url if self.metadata else ""


class Reply(Struct, gc=False):
    body: bytes
    groups: dict[str, list[Hit]]
    hits: int
    credits: int | None = None  # as Firecrawl reports them
    is_search: bool = False
    is_v1: bool = False
    passes: object = None  # names the result rules that were last found to remove no hit

    def envelope(self, *, opens_hits: bool) -> Values:
        """The whole body, as values of the caller's own to change.

        Hits that are only moved stay as bytes: decoding a page costs six times as much.
        """
        try:
            if not opens_hits:
                with suppress(msgspec.ValidationError):
                    return _outline_decoder.decode(self.body)
            return msgspec.json.decode(self.body, type=Values)
        except _UNREADABLE:
            raise not_firecrawl() from None


class _Search(Struct, gc=False, rename="camel"):
    success: bool
    data: dict[str, list[Hit]] | list[Hit]
    credits_used: Any = None


class _Index(Struct, gc=False, rename="camel"):
    success: bool
    results: list[Hit] | None = None
    paper: dict[str, Any] | None = None
    passages: list[Hit] | None = None
    credits_used: Any = None


_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_search_decoder = msgspec.json.Decoder(_Search)
_index_decoder = msgspec.json.Decoder(_Index)
_outline_decoder = msgspec.json.Decoder(
    dict[str, dict[str, list[Raw]] | list[Raw] | str | int | float | bool | None]
)


def read(operation: Operation, body: bytes) -> Reply:
    decoder = _search_decoder if operation is SEARCH else _index_decoder
    try:
        try:
            found = decoder.decode(body)
        except msgspec.DecodeError:
            body = jsontext.mend(body)
            found = msgspec.convert(_tidy(msgspec.json.decode(body, type=Values)), decoder.type)
    except _UNREADABLE:
        raise not_firecrawl() from None
    if not found.success:
        raise not_firecrawl()
    credits = found.credits_used
    if credits is not None and not (type(credits) is int and 0 <= credits < MAX_CREDITS):
        credits = (
            math.ceil(credits) if type(credits) is float and 0 <= credits < MAX_CREDITS else None
        )
    if type(found) is _Search:
        if isinstance(found.data, dict):
            return Reply(body, found.data, sum(map(len, found.data.values())), credits, True)
        return Reply(body, {"web": found.data}, len(found.data), credits, True, True)
    assert isinstance(found, _Index)
    if operation is not PAPER and found.results is not None:
        return Reply(body, {"results": found.results}, len(found.results), credits)
    if operation is PAPER and found.passages is not None:
        return Reply(body, {}, len(found.passages), credits)
    if operation is PAPER and found.paper is not None:
        return Reply(body, {}, 1, credits)
    raise not_firecrawl()


def _tidy(envelope: Values) -> Values:
    """What the rules read of an unusual reply: its groups of hits, and URLs that are text."""
    groups = [envelope.get("results"), data := envelope.get("data")]
    if isinstance(data, dict):
        envelope["data"] = {
            name: value
            for name, value in data.items()
            if (name in KNOWN_GROUPS and value is not None) or objects(value)
        }
        groups += data.values()
    for hit in (hit for group in groups for hit in objects(group)):
        hit |= {key: "" for key in ("url", "imageUrl") if type(hit.get(key)) is not str}
        if not any(type(page.get("url")) is str for page in objects([hit.get("metadata")])):
            hit["metadata"] = None
    return envelope


def objects(value: Any) -> list[Values]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def second_hand(reply: Reply) -> Reply:
    """The reply for a caller who did not pay for it, and must not get the payer's `id`."""
    envelope = reply.envelope(opens_hits=False)
    envelope.pop("id", None)
    envelope["creditsUsed"] = 0
    return msgspec.structs.replace(reply, body=jsontext.encode(envelope), credits=0)


def complaint(body: bytes, secret: str) -> str:
    """A short form of the message in an error reply, whatever its body."""
    try:
        envelope = msgspec.json.decode(jsontext.mend(body[:65536]), type=Values)
    except _UNREADABLE:
        text = (
            "" if body.lstrip().startswith((b"<", b"{")) else body[:4096].decode(errors="replace")
        )
    else:
        details = envelope.get("details")
        parts = [envelope.get(key) for key in ("error", "detail", "title", "message")]
        if isinstance(details, list):
            parts += [each.get("message") for each in details[:3] if isinstance(each, dict)]
        text = "; ".join(part for part in parts if isinstance(part, str))
    return shorten(" ".join((text.replace(secret, "[key]") if secret else text).split()), 300)


def not_firecrawl() -> Refusal:
    message = "The upstream answered 200 with something that is not a Firecrawl reply"
    return Refusal("UPSTREAM_ERROR", message, rule="upstream")
