"""A field of a Firecrawl request: the values that it takes, and what it means to rules."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from proxy.firecrawl.kinds import BOOLEAN, INTEGER, TEXT, Kind

Values = dict[str, Any]
Changes = dict[str, str]  # what the proxy did to a caller's values, by field

LARGEST = 2**53 - 1  # Firecrawl's whole numbers are JavaScript's, which end here


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """Make one with `essential`, `option` or `restriction`, which say what its absence means."""

    kind: Kind
    about: str = ""
    _: KW_ONLY

    # What Firecrawl accepts.
    many: bool = False
    required: bool = False
    min: float | None = None
    max: float | None = None
    max_length: int | None = None
    max_items: int | None = None
    is_sequence: bool = False  # a list in which a tagged choice may come more than once
    takes_empty_list: bool = False  # an empty list is a value, and not the absence of one
    choices: tuple[str, ...] = ()
    aliases: Mapping[str, Values] = field(default_factory=dict)  # other names for a tagged choice
    # The keys of an object. A flag that has some takes such an object in place of `true`.
    fields: Mapping[str, "Field"] = field(default_factory=dict)
    options: Mapping[str, Mapping[str, "Field"]] | None = None  # the keys of each tagged choice
    suffices: bool = False  # one of several fields, of which a request must have at least one
    needs: str | None = None  # another field, without which Firecrawl refuses this one

    # What Firecrawl does when the field is left out. A rule has to hold then too.
    absent_means_all: bool
    default: Any = None
    derived_from: str | None = None  # another field, which takes the place of the default

    # What a value means.
    fetches: bool = False  # any value makes Firecrawl fetch pages
    acts: bool = False  # any value can change something, at a site or in the account
    acting_choices: tuple[str, ...] = ()  # the same, for some of its choices
    roams: bool = False  # any value can reach or deliver pages that domain rules never see
    quotes_pages: bool = False  # while true, hits quote page text from Firecrawl's index
    all_must_match: bool = False  # each item of the list narrows the search further
    narrower: Literal["less", "more"] | None = None  # which way a number or a list narrows
    binds: str | None = None  # the key of `results` that enforces the value on the reply

    # How callers and operators meet it.
    is_whole: bool = False  # an object that a policy may allow without listing its keys
    forgives_defaults: bool = False  # an object whose keys need no rule when they ask for nothing
    only_shapes: bool = False  # where defaults are forgiven, it is sent without a rule
    unruled: tuple[Any, ...] = ()  # where defaults are forgiven, these values need no rule
    spelt_in: tuple[str, ...] = ()  # other arguments, from which a repair can fill it
    is_audited: bool = False  # it is the `query` of an audit line
    is_announced: bool = False  # a tool's description gives a value that the policy sets

    @cached_property
    def can_fetch(self) -> bool:
        """Whether it, or a key inside it, makes Firecrawl fetch pages."""
        return self.fetches or any(each.can_fetch for each in self.fields.values())


def essential(kind: Kind, about: str = "", **more: Any) -> Field:
    """A field that every request must have."""
    return Field(kind, about, required=True, absent_means_all=False, **more)


def option(kind: Kind, about: str = "", **more: Any) -> Field:
    """A field whose absence asks for nothing, or for its `default`."""
    return Field(kind, about, absent_means_all=False, **more)


def restriction(kind: Kind, about: str = "", **more: Any) -> Field:
    """A field that narrows a search, so that a request without it reaches everything."""
    return Field(kind, about, absent_means_all=True, **more)


def flag(default: bool | None = None, about: str = "", **more: Any) -> Field:
    return option(BOOLEAN, about, default=default, **more)


def amount(
    default: int | None = None, about: str = "", least: int = 0, most: int = LARGEST, **more: Any
) -> Field:
    return option(INTEGER, about, min=least, max=most, default=default, **more)


def hit_count(default: int, most: int, about: str, **more: Any) -> Field:
    """How much a request asks for: a number of hits, pages or credits. Less is narrower."""
    bounds = {"min": 1, "max": most, "default": default}
    return option(INTEGER, about, narrower="less", is_announced=True, **bounds, **more)


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


ATTRIBUTION = {"origin": option(TEXT), "integration": option(TEXT)}

# These reach another caller's work, bill outside the price list or are Firecrawl's own, as are
# names that start with two underscores. No policy can allow them.
FORBIDDEN = frozenset(words("appendToId threadId alexandria exchange useMock"))

# What clients add to a REST call unasked, and the end user that a service names.
CLIENT_EXTRAS = frozenset(
    words("origin integration timeout ignoreInvalidURLs domainTools toolDetail user")
)

# What MCP hosts add to a tool's arguments for their own use: n8n, then CrewAI and Gemini CLI.
HOST_EXTRAS = frozenset(
    words("toolCallId tool sessionId action chatInput security_context wait_for_previous")
)
