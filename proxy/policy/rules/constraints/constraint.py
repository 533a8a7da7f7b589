"""What a constraint must say about itself. Serving, schemas and `diff` know nothing else of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from proxy.firecrawl.fields import Field, Values
from proxy.policy.syntax import Setting

Warn = Callable[[str, str], None]  # takes the key to point at, and the message


class Constraint(ABC):
    """A compiled constraint. Make it a frozen dataclass, since `diff` compares by value.

    Each method that is not abstract gives the strict answer, so leaving it alone is safe.
    """

    settings: ClassVar[tuple[Setting, ...]]
    judges_list: ClassVar[bool] = False  # the list as a whole, and not each of its items
    # False if it only bounds a value's size. Otherwise leaving out a field that narrows a search
    # would get round it, so such a field is filled in or required.
    selects: ClassVar[bool] = True

    @staticmethod
    @abstractmethod
    def fits(field: Field) -> bool:
        """Whether it can be set on this field."""

    @classmethod
    @abstractmethod
    def compile(cls, stated: Mapping[str, Any], field: Field, warn: Warn) -> Self | None:
        """Join the settings that a policy states, if any, with Firecrawl's own for the field."""

    @abstractmethod
    def accept(self, value: Any) -> Any:
        """The value in the spelling to send, or None if it breaks the constraint."""

    @abstractmethod
    def describe(self, words: str) -> str:
        """Add it to the words for a value, such as "text" or "a list"."""

    @abstractmethod
    def constrain(self, schema: Values) -> Values:
        """Add it to the JSON Schema of a value. What models cannot read is put into words later."""

    def nearest(self, value: Any) -> Any:
        """The acceptable value that is nearest to one that is not, or None."""
        return None

    def is_within(self, older: "Constraint") -> bool:
        """Whether it is proved that `older` accepts all that this accepts."""
        return self == older

    def minds_case(self) -> bool:
        """Whether it can accept a text and refuse the same text in other letter case."""
        return True

    def is_impossible(self) -> bool:
        """Whether it is known to accept nothing."""
        return False

    def lifted_by(self, others: tuple["Constraint", ...]) -> list[str]:
        """The settings to warn about when a team's rule replaces this one with `others`."""
        return []
