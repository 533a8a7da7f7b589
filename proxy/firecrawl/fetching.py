"""What the operations that take page options have in common: their ceiling, and how it is held."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Collection
from hashlib import sha256
from operator import itemgetter
from typing import NamedTuple

from proxy.domains import host_of
from proxy.errors import Refusal
from proxy.firecrawl import page_prices, timing
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.operation import Dialect, Operation, Terms
from proxy.firecrawl.page_options import PDF_PARSER, USUAL_MAX_AGE, capped_parsers
from proxy.firecrawl.page_prices import ON_X, X_HOSTS, page_price
from proxy.firecrawl.shapes.pdf_warnings import warn_of_cut_pdfs
from proxy.firecrawl.shapes.reply import Reply

_type_of = itemgetter("type")


class Pages(NamedTuple):
    """The pages that a request asks for, by host: ordinary, on X (which costs more) or unknown."""

    ordinary: int = 0
    on_x: int = 0
    unknown: int = 0

    @staticmethod
    def at(urls: Collection[str]) -> "Pages":
        """An empty URL counts as unknown, which is how `check` prices a request not yet made."""
        hosts = [host for url in filter(None, urls) if (host := host_of(url))]
        on_x = sum(host in X_HOSTS for host in hosts)
        return Pages(len(hosts) - on_x, on_x, len(urls) - len(hosts))


class Fetching(Operation):
    forgives_defaults = bills_pages = True

    @property
    @abstractmethod
    def options_key(self) -> str | None:
        """The field that holds its page options, or None if they are at the top level."""

    @abstractmethod
    def pages(self, sent: Values, api: str) -> Pages: ...

    def overhead(self, sent: Values, api: str) -> int:
        """The list price of whatever is not a page."""
        return 0

    def billed_options(self, sent: Values) -> Values:
        """The options of each page, with any that Firecrawl hands down from the request."""
        return self.options_in(sent)

    def without_x(self, sent: Values, dialect: Dialect, changes: Changes) -> Values | None:
        """The same request with X's expensive pages excluded, or None if they cannot be."""
        return None

    def options_in(self, values: Values) -> Values:
        options: Values = values if self.options_key is None else values.get(self.options_key, {})
        return options

    def with_options(self, values: Values, more: Values) -> Values:
        if self.options_key is None:
            return values | more
        return values | {self.options_key: self.options_in(values) | more}

    def list_price(self, sent: Values, api: str) -> int:
        price = self.overhead(sent, api)
        if not self.fetches(sent):
            return price
        pages = self.pages(sent, api)
        return price + sum(pages) * page_price(self.billed_options(sent)) + pages.on_x * ON_X

    def ceiling(self, sent: Values, api: str) -> int | None:
        if not self.fetches(sent):
            return self.overhead(sent, api)
        options, pages = self.billed_options(sent), self.pages(sent, api)
        if api == "v1" or (read := _pdf_pages(options)) is None:
            return None
        pdf = (read - 1) * page_prices.further_pdf_page_price(options)
        each = page_price(options) + page_prices.scan_price(options)  # a redirect is scanned too
        unseen = pages.ordinary * pdf + (pages.on_x + pages.unknown) * max(pdf, ON_X)
        return self.overhead(sent, api) + sum(pages) * each + unseen

    def bound(self, sent: Values, api: str, terms: Terms, changes: Changes) -> Values:
        if terms.pdf_pages is None or api == "v1":
            return sent
        options = self.options_in(sent)
        if options.get("lockdown") and options.get("parsers"):
            changes[f"{self._prefix}parsers"] = "set"
        elif (_pdf_pages(options) or 0) > terms.pdf_pages:
            changes[f"{self._prefix}parsers"] = "clamped"
        return self._capped(sent, terms.pdf_pages)

    def within(
        self, sent: Values, dialect: Dialect, affordable: int, changes: Changes
    ) -> Values | None:
        """Fewer pages of each PDF are tried first. X is left out only if that is not enough."""
        most, economies = _pdf_pages(self.options_in(sent)) or 1, Changes()
        fitting = self._pages_within(sent, dialect, affordable, most)
        if not fitting and (elsewhere := self.without_x(sent, dialect, economies)) is not None:
            sent, fitting = elsewhere, self._pages_within(elsewhere, dialect, affordable, most)
        if not fitting:
            return None
        if fitting < most:
            economies[f"{self._prefix}parsers"] = "clamped"
        changes |= economies
        return self._capped(sent, fitting)

    def cost_of_failure(self, sent: Values, failure: Refusal) -> int:
        return page_prices.failed_page_price(self.billed_options(sent), failure.code)

    def pdf_cap_in(self, sent: Values) -> int | None:
        pdf = _pdf_parser(self.options_in(sent))
        return pdf.get("maxPages") if pdf else None

    def review(self, sent: Values, reply: Reply) -> Reply:
        most = self.pdf_cap_in(sent)
        return reply if most is None else warn_of_cut_pdfs(self.shape, reply, most)

    def check(self, values: Values) -> None:
        if "waitFor" in (options := self.options_in(values)):
            timing.check_wait(options, self._prefix)

    def changes_nothing(self, values: Values) -> bool:
        options = self.options_in(values)
        acts = "actions" in options or "profile" in options or _tracks_changes(options)
        return self.effect.changes_nothing and not acts

    def may_keep(self, values: Values) -> bool:
        options = self.billed_options(values)
        is_personal = options.get("headers") or options.get("zeroDataRetention")
        return not is_personal and options.get("storeInCache") is not False

    def max_age(self, values: Values) -> float:
        if not self.fetches(values):
            return super().max_age(values)
        return float(self.options_in(values).get("maxAge", USUAL_MAX_AGE)) / 1000

    def make_private(self, values: Values, owner: str | None) -> Values:
        """Firecrawl keys profiles and tracked changes by account, and all callers share one."""
        options, private = self.options_in(values), Values()
        if profile := options.get("profile"):
            private["profile"] = profile | {
                "name": self._private_name(owner, "profile", profile["name"])
            }
        if _tracks_changes(options):
            private["formats"] = [
                each | {"tag": self._private_name(owner, "formats", each.get("tag", ""))}
                if each["type"] == "changeTracking"
                else each
                for each in options["formats"]
            ]
        return self.with_options(values, private) if private else values

    @property
    def _prefix(self) -> str:
        return "" if self.options_key is None else f"{self.options_key}."

    def _capped(self, sent: Values, most: int) -> Values:
        options = self.options_in(sent)
        if options.get("lockdown"):
            # A cap turns Firecrawl's cache off, and lockdown has nothing else to answer from.
            return self.with_options(sent, {"parsers": []})
        return self.with_options(sent, {"parsers": capped_parsers(options, most)})

    def _pages_within(self, sent: Values, dialect: Dialect, affordable: int, most: int) -> int:
        """The largest cap with which the ceiling is affordable, or 0."""

        def ceiling(cap: int) -> int:
            return self.ceiling(self._capped(sent, cap), dialect.api) or 0

        return bisect_right(range(1, most + 1), affordable, key=ceiling)

    def _private_name(self, owner: str | None, field: str, name: str) -> str:
        if owner is None:
            what = "A profile" if field == "profile" else "Change tracking"
            raise Refusal(
                "UNAUTHENTICATED",
                f"{what} belongs to one caller, so it needs a credential",
                rule=f"fields.{self._prefix}{field}",
                headers='WWW-Authenticate: Bearer realm="firescreen"\r\n',
            )
        return sha256(f"{len(owner)}:{owner}{name}".encode()).hexdigest()[:40]


def _pdf_parser(options: Values) -> Values | None:
    if "parsers" not in options:
        return PDF_PARSER
    return next((each for each in options["parsers"] if each["type"] == "pdf"), None)


def _pdf_pages(options: Values) -> int | None:
    """The most pages of one PDF that are billed, or None if there is no bound."""
    pdf = _pdf_parser(options)
    return 1 if pdf is None else pdf.get("maxPages")


def _tracks_changes(options: Values) -> bool:
    return "formats" in options and "changeTracking" in map(_type_of, options["formats"])
