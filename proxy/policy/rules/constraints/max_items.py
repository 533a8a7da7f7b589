"""`max_items`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.fields import Field, Values
from proxy.policy.rules.constraints.constraint import Constraint, Warn
from proxy.policy.syntax import SIZE, Setting


@dataclass(frozen=True, slots=True)
class MaxItems(Constraint):
    most: int

    settings = (Setting("max_items", SIZE, "The most items in a list."),)
    judges_list = True
    selects = False

    @staticmethod
    def fits(field: Field) -> bool:
        return field.many

    @classmethod
    def compile(cls, stated: Mapping[str, Any], field: Field, warn: Warn) -> Self | None:
        bounds = [*filter(None, (stated.get("max_items"), field.max_items))]
        return cls(min(bounds)) if bounds else None

    def accept(self, value: Any) -> Any:
        return value if len(value) <= self.most else None

    def nearest(self, value: Any) -> Any:
        return value[: self.most]

    def describe(self, words: str) -> str:
        return f"{words} of at most {self.most} item{'s' * (self.most != 1)}"

    def constrain(self, schema: Values) -> Values:
        return schema | {"maxItems": self.most}

    def is_within(self, older: Constraint) -> bool:
        return type(older) is MaxItems and self.most <= older.most
