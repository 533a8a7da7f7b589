"""`pattern` and `deny_pattern`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.fields import Field, Values
from proxy.policy.rules.constraints.constraint import Constraint, Warn
from proxy.policy.rules.regex import REGEX, Regex
from proxy.policy.syntax import Setting


@dataclass(frozen=True, slots=True)
class Patterns(Constraint):
    wanted: Regex | None
    denied: Regex | None

    settings = (
        Setting("pattern", REGEX, "A regular expression that must be found in the text."),
        Setting("deny_pattern", REGEX, "A regular expression that must not be found in the text."),
    )

    @staticmethod
    def fits(field: Field) -> bool:
        return field.kind.is_text

    @classmethod
    def compile(cls, stated: Mapping[str, Any], field: Field, warn: Warn) -> Self | None:
        return cls(stated.get("pattern"), stated.get("deny_pattern")) if stated else None

    def accept(self, value: Any) -> Any:
        if self.wanted is not None and not self.wanted.finds(value):
            return None
        return None if self.denied is not None and self.denied.finds(value) else value

    def describe(self, words: str) -> str:
        words += f", matching {self.wanted.text}" if self.wanted else ""
        return words + (f", not matching {self.denied.text}" if self.denied else "")

    def constrain(self, schema: Values) -> Values:
        schema = schema | {"pattern": self.wanted.text} if self.wanted else schema
        return schema | {"not": {"pattern": self.denied.text}} if self.denied else schema

    def is_within(self, older: Constraint) -> bool:
        """Patterns are compared as text."""
        return (
            type(older) is Patterns
            and older.wanted in (None, self.wanted)
            and older.denied in (None, self.denied)
        )

    def lifted_by(self, others: tuple[Constraint, ...]) -> list[str]:
        """Any rule that selects values may replace `pattern`, but `deny_pattern` must be kept."""
        lifted = ["pattern"] if self.wanted and not any(each.selects for each in others) else []
        if self.denied and not any(self._is_banned_by(each, self.denied) for each in others):
            lifted.append("deny_pattern")
        return lifted

    @staticmethod
    def _is_banned_by(other: Constraint, denied: Regex) -> bool:
        if type(other) is Patterns:
            return other.denied is not None and denied.text in other.denied.text
        return other.selects  # a list of values, which the operator has read
