"""What an operation must say about itself. The rest of the proxy knows nothing else of one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from proxy.errors import Refusal
from proxy.firecrawl.fields import Changes, Field, Values
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.shape import Shape
from proxy.firecrawl.shapes.status import StatusShape

USUAL_TIMEOUT = 65.0  # a little longer than Firecrawl gives itself


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What a call does at Firecrawl. Retries, the cache and MCP's hints follow from it."""

    fetches: Literal["never", "on request", "always"]  # "on request": if a fetching field is set
    changes_nothing: bool  # if so, it may be sent again, and its reply may serve an equal call
    roams: bool = False  # it goes wherever a prompt leads, so domain rules never see its pages
    is_local: bool = False  # the proxy answers it, and sends nothing

    @property
    def may_be_cached(self) -> bool:
        return self.changes_nothing and not self.is_local


READS = Effect(fetches="never", changes_nothing=True)
MAY_FETCH = Effect(fetches="on request", changes_nothing=True)
FETCHES = Effect(fetches="always", changes_nothing=True)
ASKS_THE_PROXY = Effect(fetches="never", changes_nothing=True, is_local=True)
STARTS_JOB = Effect(fetches="always", changes_nothing=False)
STARTS_ROAMING_JOB = Effect(fetches="always", changes_nothing=False, roams=True)


@dataclass(frozen=True)
class JobKind:
    """What can be done with the job that an operation starts."""

    shape: StatusShape  # If it has groups, the job has pages and a list of the failed ones.
    status_tool: str
    _: KW_ONLY
    can_cancel: bool
    is_listed: bool = False  # at `/active`
    bound: str | None = None  # the field that limits its work, which its signatures supply


class Api(NamedTuple):
    """An operation as one version of Firecrawl's API takes it."""

    path: str
    fields: Mapping[str, Field]


class Dialect(NamedTuple):
    """What one upstream understands."""

    api: str
    omit: frozenset[str]


class Terms(NamedTuple):
    """What a policy asks of a request that fetches pages."""

    pdf_pages: int | None  # the most to read of each PDF
    seconds: float  # until the proxy stops waiting


@dataclass(frozen=True, eq=False)
class Signature:
    """An operation as one kind of caller sees it: a REST client of v2 or of v1, or a tool."""

    operation: "Operation"
    fields: Mapping[str, Field]
    method: str  # with which the call is sent on
    about: str
    # Before the rules: mends a client's spelling. It is told which fields have a rule.
    repair: Callable[[Values, Collection[str]], Values] | None = None
    # After the rules: gives checked values the operation's own names.
    translate: Callable[[Values], Values] | None = None
    supplied: Values = field(default_factory=dict)  # this caller's defaults, where they differ
    reply: str = "v2"


class Operation(ABC):
    """Every member that safety depends on is abstract, so that no operation can forget one."""

    job: JobKind | None = None  # set if a call starts a job, whose status then has the `shape`
    bills_pages = False  # whether each page of a PDF costs, so that a budget needs a cap on them
    omissible: frozenset[str] = frozenset()  # the fields that an upstream's `omit` applies to
    # Whether, on a REST route, a field that asks for nothing needs no rule.
    forgives_defaults = False

    def __init__(self) -> None:
        if any(each.can_fetch for each in self.fields.values()) != (
            self.effect.fetches == "on request"
        ):
            raise TypeError(f"{self.name}: fields that fetch and the effect MAY_FETCH go together")

    @property
    @abstractmethod
    def name(self) -> str:
        """Its name in a policy."""

    @property
    @abstractmethod
    def about(self) -> str:
        """Tells a model when to use it."""

    @property
    @abstractmethod
    def methods(self) -> tuple[str, ...]:
        """The methods that a REST route takes. The first is the one that is sent."""

    @property
    @abstractmethod
    def apis(self) -> Mapping[str, Api]:
        """Its path and fields at a `v2` upstream and, if one can serve it, at a `v1` upstream."""

    @property
    @abstractmethod
    def effect(self) -> Effect: ...

    @property
    @abstractmethod
    def shape(self) -> Shape: ...

    @abstractmethod
    def list_price(self, sent: Values, api: str) -> int:
        """The credits that a request costs if all that it asks for comes back.

        `check` also asks about requests that nobody has sent yet. In those, a text that the caller
        is free to choose is empty, and must be priced at the most that it could cost.
        """

    @abstractmethod
    def ceiling(self, sent: Values, api: str) -> int | None:
        """The most that a request can be billed, or None if nothing bounds that."""

    @abstractmethod
    def cost(self, sent: Values, reply: Reply) -> int:
        """The credits that a call cost, where its reply does not report them."""

    @abstractmethod
    def may_keep(self, values: Values) -> bool:
        """Whether the cache may keep the reply to these values."""

    @property
    def verb(self) -> str:
        """What its callers do, as in "they can now scrape any site"."""
        return self.name.replace("_", " ")

    def fetches(self, values: Values) -> bool:
        """Whether this request makes Firecrawl fetch pages."""
        return self.effect.fetches != "never"

    def changes_nothing(self, values: Values) -> bool:
        """Whether this request may be sent again, and its reply may serve an equal call."""
        return self.effect.changes_nothing

    def max_age(self, values: Values) -> float:
        """Seconds for which a page that was fetched earlier will do for this request."""
        return math.inf

    def check(self, values: Values) -> None:  # noqa: B027
        """Refuse values that pass their own rules, but that Firecrawl refuses together."""

    def make_private(self, values: Values, owner: str | None) -> Values:
        """Rename whatever callers would otherwise share. `owner` is None without a credential."""
        return values

    def bound(self, sent: Values, api: str, terms: Terms, changes: Changes) -> Values:
        """A request that fetches pages, held to the policy's terms. `sent` may be changed."""
        return sent

    def within(
        self, sent: Values, dialect: Dialect, affordable: int, changes: Changes
    ) -> Values | None:
        """A cheaper request whose ceiling is at most `affordable` credits, if there is one."""
        return None

    def cost_of_failure(self, sent: Values, failure: Refusal) -> int:
        """The credits that a call cost if Firecrawl says that it could not get the page."""
        return 0

    def review(self, sent: Values, reply: Reply) -> Reply:
        """The reply to a request that fetched pages, with anything that its reader should know."""
        return reply

    def spell(self, sent: Values, dialect: Dialect) -> None:  # noqa: B027
        """Change a copy of the checked values into what this upstream needs."""

    def timeout(self, sent: Values) -> float:
        """Seconds to wait for an upstream that has no `timeout` of its own."""
        return USUAL_TIMEOUT

    def remarks(self, fetches_pages: bool) -> tuple[str, ...]:
        """What a tool's description adds, once its rules are known."""
        return ()

    def tools(self) -> Mapping[str, Signature]:
        """Firecrawl's own MCP tools for it, by name."""
        return {}

    @cached_property
    def signature(self) -> Signature:
        """For REST routes, and for the tools that operators define."""
        return Signature(self, self.fields, self.methods[0], self.about)

    @cached_property
    def v1_signature(self) -> Signature:
        """For REST routes under `/v1/`."""
        return self.signature

    @cached_property
    def fields(self) -> Mapping[str, Field]:
        return self.apis["v2"].fields

    @cached_property
    def bindings(self) -> tuple[tuple[str, str], ...]:
        """Each field that is enforced on the reply, and the key of `results` that does it."""
        return tuple((name, each.binds) for name, each in self.fields.items() if each.binds)


class Free(Operation):
    """An operation that costs nothing."""

    def list_price(self, sent: Values, api: str) -> int:
        return 0

    def ceiling(self, sent: Values, api: str) -> int | None:
        return 0

    def cost(self, sent: Values, reply: Reply) -> int:
        return 0

    def may_keep(self, values: Values) -> bool:
        return True


def at_every_api(path: str, fields: Mapping[str, Field]) -> Mapping[str, Api]:
    """For an operation with one path and one set of fields, whatever an upstream's `api` is."""
    return dict.fromkeys(("v2", "v1"), Api(path, fields))
