"""`max_length`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.fields import Field, Values
from proxy.policy.rules.constraints.constraint import Constraint, Warn
from proxy.policy.syntax import SIZE, Setting


@dataclass(frozen=True, slots=True)
class MaxLength(Constraint):
    most: int

    settings = (Setting("max_length", SIZE, "The most characters in a text."),)
    selects = False

    @staticmethod
    def fits(field: Field) -> bool:
        return field.kind.is_text

    @classmethod
    def compile(cls, stated: Mapping[str, Any], field: Field, warn: Warn) -> Self | None:
        bounds = [*filter(None, (stated.get("max_length"), field.max_length))]
        return cls(min(bounds)) if bounds else None

    def accept(self, value: Any) -> Any:
        return value if len(value) <= self.most else None

    def describe(self, words: str) -> str:
        return f"{words}, of at most {self.most} characters"

    def constrain(self, schema: Values) -> Values:
        return schema | {"maxLength": self.most}

    def is_within(self, older: Constraint) -> bool:
        return type(older) is MaxLength and self.most <= older.most

    def minds_case(self) -> bool:
        return False
