"""What the shape of a reply must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import final

from proxy import jsontext
from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.layout import LEAST_SHARED, Layout, Layouts, as_json
from proxy.firecrawl.shapes.outline import Outliner
from proxy.firecrawl.shapes.reply import Reply
from proxy.jsontext import Text

Rewrite = Callable[[Text], Text]


@final
class Results:
    """A reply, and what the result rules decided about it. A shape carries that out."""

    __slots__ = ("is_cut_short", "kept", "removed", "reply", "rewrite")

    def __init__(self, reply: Reply, rewrite: Rewrite | None) -> None:
        self.reply = reply
        self.rewrite = rewrite  # for each text of a page
        self.kept: dict[str, list[int]] = {}  # positions, in each group that lost hits
        self.removed = 0
        self.is_cut_short = False  # whether a hit was removed only because there were too many

    def key(self, surface: str, form: str) -> tuple[bytes, object]:
        """Results of one reply that have equal keys are laid out alike."""
        return jsontext.encode([surface, form, self.kept, self.is_cut_short]), self.rewrite


class Shape(ABC):
    def __init__(
        self,
        noun: str,
        *,
        has_urls: bool,
        has_groups: bool,
        forms: tuple[str, ...] = ("v2",),
        is_all_or_nothing: bool = False,
    ) -> None:
        self.noun = noun  # what its hits are, in the plural
        self.has_urls = has_urls  # whether domain rules can judge its hits
        self.has_groups = has_groups  # whether it has lists of hits, which rules can shorten
        self.forms = forms  # what a policy's `reply` may choose
        # Whether the call is refused when a rule removes its one hit.
        self.is_all_or_nothing = is_all_or_nothing

    @abstractmethod
    def read(self, body: bytes) -> Reply:
        """Read the body of a 200, or raise a `Refusal`. Rules see only the groups found here."""

    def read_outlined(self, body: bytes, outliner: Outliner) -> Reply:
        """`read`, for a reply with pages that will be rewritten or laid out in another form."""
        return self.read(body)

    @abstractmethod
    def groups_in(self, envelope: Values) -> Values:
        """The object that holds the groups which `read` found."""

    @abstractmethod
    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        """Rewrite, in place, every text that comes from a page."""

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        """The results as a tool gives them."""
        return as_json(self.envelope(results))

    def render(self, results: Results, form: str) -> bytes:
        """The results as a REST route gives them. Bytes that no rule changes are passed on."""
        return self.encoded(results) if results.kept or results.rewrite else results.reply.body

    def passes_on(self, form: str, *, is_tool: bool) -> bool:
        """Whether a reply that no rule changes is sent with no second look at its JSON."""
        return form == "v2" and not is_tool

    @final
    def for_tool(self, results: Results, values: Values, form: str) -> Layout:
        """`lay_out`, once for all the calls that share a large reply. Their values are equal."""
        if (layouts := results.reply.layouts) is None:
            return self.lay_out(results, values, form)
        make = partial(self.lay_out, results, values, form)
        return layouts.get(results.key("tool", form), results.reply.body, make)

    @final
    def for_rest(self, results: Results, form: str) -> bytes:
        """`render`, once for all the calls that share a large reply."""
        if (layouts := results.reply.layouts) is None:
            return self.render(results, form)
        make = partial(_rendered, self, results, form)
        return layouts.get(results.key("rest", form), results.reply.body, make).body

    def encoded(self, results: Results) -> bytes:
        envelope = self.envelope(results, opens_hits=False)
        is_plain = results.rewrite is not None and len(results.reply.body) <= jsontext.MAX_PLAIN
        return jsontext.encode_plain(envelope) if is_plain else jsontext.encode(envelope)

    def envelope(self, results: Results, *, opens_hits: bool = True) -> Values:
        """Firecrawl's v2 envelope, with the result rules applied."""
        reply = results.reply
        envelope = reply.envelope(opens_hits=opens_hits or results.rewrite is not None)
        groups = self.groups_in(envelope)
        for name, positions in results.kept.items():
            groups[name] = [groups[name][position] for position in positions]
        if results.rewrite is not None:
            self.rewrite(envelope, reply, results.rewrite)
        return envelope

    def second_hand(self, reply: Reply) -> Reply:
        """The reply for a caller who did not pay for it, and must not get the payer's ids."""
        has_pages = bool(reply.pages())
        envelope = reply.envelope(opens_hits=has_pages)
        for name in ("id", "scrape_id"):
            envelope.pop(name, None)
        groups = self.groups_in(envelope.copy())
        for hit in (hit for name in reply.groups if has_pages for hit in groups[name]):
            if type(metadata := hit.get("metadata")) is dict:
                metadata.pop("scrapeId", None)
                metadata |= {"creditsUsed": 0} if "creditsUsed" in metadata else {}
        shared = reply.with_body(envelope | {"creditsUsed": 0})
        shared.credits, shared.is_shared = 0, True
        if len(shared.body) > LEAST_SHARED:
            shared.layouts = Layouts()
        return shared


def _rendered(shape: Shape, results: Results, form: str) -> Layout:
    return Layout([], shape.render(results, form))
