"""What a result rule must say about itself. Serving, tools and `diff` know nothing else of one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Operation
from proxy.jsontext import Text
from proxy.policy.difference import Difference
from proxy.policy.rules.constraints.constraint import Warn
from proxy.policy.rules.results.group import Group
from proxy.policy.syntax import Setting


class ResultRule(ABC):
    """A compiled rule. Make it a frozen dataclass, since `diff` compares by value.

    Every endpoint has one of each kind, which does nothing where the policy does not set it.
    """

    settings: ClassVar[tuple[Setting, ...]]

    @classmethod
    @abstractmethod
    def compile(cls, stated: Mapping[str, Any], warn: Warn) -> Self:
        """From the settings that one `results` states, if any."""

    @abstractmethod
    def plus(self, other: Self) -> Self:
        """Both together. Neither may loosen the other."""

    @abstractmethod
    def terms(self, operation: Operation) -> list[str]:
        """Sentences that tell a model of it, in a tool's description."""

    def is_within(self, older: Self) -> bool:
        """Whether it is proved that `older` lets through all that this lets through."""
        return self == older

    def differences(self, older: Self) -> Iterator[Difference]:
        if self != older:
            yield not self.is_within(older), f"results.{self.settings[0].key}: {older} → {self}"

    def why_idle(self, operation: Operation, fetches_pages: bool, route: str) -> str | None:
        """A warning, if it is set on a route where it can have no effect."""
        return None


class HitRule(ResultRule):
    @abstractmethod
    def sift(self, group: Group, asked: Values) -> None:
        """Remove hits. `asked` is what the request itself demands, by the keys of `results`."""


class TextRule(ResultRule):
    @abstractmethod
    def is_set(self) -> bool:
        """Pages are decoded only where a rule needs their text."""

    @abstractmethod
    def rewrite(self, text: Text) -> Text:
        """What a caller gets in place of one text of a page. `jsontext.as_str` reads the text."""


def tighter(one: int | None, other: int | None) -> int | None:
    """Of two upper bounds, where None is no bound."""
    return other if one is None or (other is not None and other < one) else one
