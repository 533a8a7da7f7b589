"""`values`, and the choices that Firecrawl itself offers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from proxy.errors import listing
from proxy.firecrawl.fields import Field, Values
from proxy.firecrawl.kinds import DOMAIN, Kind
from proxy.policy.rules.constraints.constraint import Constraint, Warn
from proxy.policy.syntax import Setting


@dataclass(frozen=True, slots=True)
class OneOf(Constraint):
    kind: Kind
    spellings: Mapping[Any, Any]  # from a value in lower case to the spelling that is sent

    settings = (
        Setting(
            "values",
            None,
            "The only values allowed, in any letter case. They are sent as spelt here.",
        ),
    )

    @staticmethod
    def fits(field: Field) -> bool:
        return field.kind.type != "object"

    @classmethod
    def compile(cls, stated: Mapping[str, Any], field: Field, warn: Warn) -> Self | None:
        if not stated and not field.choices:
            return None
        values = stated.get("values", field.choices)
        return cls(field.kind, {_fold(value): value for value in values})

    def thinned(self, others: Iterable[Constraint]) -> Self:
        """Without the values that break `others`, which then need not be asked on every call."""
        spellings = self.spellings
        for other in others:
            spellings = {
                k: value for k, value in spellings.items() if other.accept(value) is not None
            }
        return replace(self, spellings=spellings)

    def accept(self, value: Any) -> Any:
        return self.spellings.get(value.lower() if type(value) is str else value)

    def nearest(self, value: Any) -> Any:
        if not self.kind.is_number:
            return None
        return min(self.spellings.values(), key=lambda each: abs(each - int(value)))

    def describe(self, words: str) -> str:
        return f"one of {listing(map(_spell, self.spellings.values()))}"

    def constrain(self, schema: Values) -> Values:
        return {"type": self.kind.type, "enum": [*self.spellings.values()]}

    def is_within(self, older: Constraint) -> bool:
        # It accepts its values in any letter case, so `older` must too. A domain has no case.
        if older.minds_case() and self.kind.is_text and self.kind is not DOMAIN:
            return False
        return all(older.accept(value) is not None for value in self.spellings.values())

    def minds_case(self) -> bool:
        return False

    def is_impossible(self) -> bool:
        return not self.spellings


def _fold(value: Any) -> Any:
    return value.lower() if type(value) is str else value


def _spell(value: Any) -> str:
    return str(value).lower() if type(value) is bool else str(value)
