"""The keys of a reply that rules read. msgspec skips all others without decoding them.

These classes stand apart because they must stay interpreted: compiled, a Struct loses its options.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct, field, json
from pydantic_core import SchemaValidator, core_schema


class Metadata(Struct, gc=False, rename="camel"):
    url: str = ""  # where the fetch ended, after any redirects
    credits_used: Any = None
    num_pages: Any = None  # of a PDF, that were read
    total_pages: Any = None
    cached_at: Any = None  # when Firecrawl's own cache got the page
    source_url: Any = field(default=None, name="sourceURL")  # what was asked for
    error: Any = None

    @property
    def has_failed(self) -> bool:
        """A site's own error page has an `error` too, but it came from an address."""
        return bool(self.error) and not self.url


class Hit(Struct, gc=False, rename="camel"):
    url: str = ""
    image_url: str = ""
    paper_id: Any = None
    metadata: Metadata | None = None  # only where its page was fetched


class Envelope(Struct, gc=False, rename="camel", kw_only=True):
    success: bool
    credits_used: Any = None


class HitsEnvelope(Envelope):
    data: dict[str, list[Hit]] | list[Hit]


class Document(Struct, gc=False):
    metadata: Metadata | None = None


class PageEnvelope(Envelope):
    data: Document


class LinksEnvelope(Envelope):
    links: list[Hit]


class RecordsEnvelope(Envelope):
    results: list[Hit]


class PaperEnvelope(Envelope):
    paper: dict[str, Any] | None = None
    passages: list[Hit] | None = None


class StartEnvelope(Envelope):
    id: str


class StatusEnvelope(Struct, gc=False, rename="camel", kw_only=True):
    status: str
    credits_used: Any = None


class PagesEnvelope(StatusEnvelope):
    completed: int = 0
    total: int = 0
    next: str | None = None
    data: list[Document] | None = None


class FailuresEnvelope(Struct, gc=False, rename="camel"):
    errors: list[Hit]
    robots_blocked: list[str] = []


def _having(keys: Iterable[str], kind: core_schema.CoreSchema) -> core_schema.CoreSchema:
    """An object in which these keys, if it has them, are of this kind. Others can be of any."""
    fields = dict.fromkeys(keys, core_schema.typed_dict_field(kind, required=False))
    return core_schema.typed_dict_schema(fields, extra_behavior="allow")


# The decoders below read a whole reply but for these texts of its pages. See outline.py.
LONG_TEXTS = ("markdown", "html", "rawHtml")

_Scalar = str | int | float | bool | None
_RawPage = dict[str, Raw]
RAW_PAGE = json.Decoder(dict[str, _RawPage | _Scalar])
RAW_PAGES = json.Decoder(dict[str, dict[str, list[_RawPage]] | list[_RawPage] | _Scalar])

_page = _having(LONG_TEXTS, core_schema.nullable_schema(core_schema.bytes_schema()))
_pages = core_schema.list_schema(_page)
_groups = core_schema.dict_schema(values_schema=_pages)
_data = core_schema.union_schema([_groups, _pages, _page], mode="left_to_right")
PLAIN_PAGES = SchemaValidator(_having(["data"], _data))
