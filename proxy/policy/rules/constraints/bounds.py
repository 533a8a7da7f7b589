"""`min` and `max`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.fields import LARGEST, Field, Values
from proxy.firecrawl.kinds import INTEGER
from proxy.policy.rules.constraints.constraint import Constraint, Warn
from proxy.policy.syntax import NUMBER, Setting


@dataclass(frozen=True, slots=True)
class Bounds(Constraint):
    least: Any  # a whole number must stay one, so these are not typed as floats
    most: Any

    settings = (
        Setting("min", NUMBER, "The lowest number allowed."),
        Setting("max", NUMBER, "The highest number allowed."),
    )

    @staticmethod
    def fits(field: Field) -> bool:
        return field.kind.is_number

    @classmethod
    def compile(cls, stated: Mapping[str, Any], field: Field, warn: Warn) -> Self | None:
        least = -math.inf if field.min is None else field.min
        most = math.inf if field.max is None else field.max
        is_whole = field.kind is INTEGER
        if "min" in stated:
            ours = math.ceil(stated["min"]) if is_whole else stated["min"]
            if ours < least:
                warn("min", f"min: {ours} does nothing, since Firecrawl's own bound is {least}")
            least = max(ours, least)
        if "max" in stated:
            ours = math.floor(stated["max"]) if is_whole else stated["max"]
            if ours > most:
                warn("max", f"max: {ours} does nothing, since Firecrawl's own bound is {most}")
            most = min(ours, most)
        return cls(least, most) if math.isfinite(least) or math.isfinite(most) else None

    def accept(self, value: Any) -> Any:
        return value if self.least <= value <= self.most else None

    def nearest(self, value: Any) -> Any:
        return self.least if value < self.least else self.most

    def describe(self, words: str) -> str:
        if not math.isfinite(self.least):
            return f"{words} up to {self.most}"
        return f"{words} from {self.least} " + (f"to {self.most}" if self._has_top else "up")

    def constrain(self, schema: Values) -> Values:
        schema = schema | {"minimum": self.least} if math.isfinite(self.least) else schema
        return schema | {"maximum": self.most} if self._has_top else schema

    def is_within(self, older: Constraint) -> bool:
        return type(older) is Bounds and older.least <= self.least and self.most <= older.most

    def is_impossible(self) -> bool:
        return bool(self.least > self.most)

    @property
    def _has_top(self) -> bool:
        """JavaScript's largest number is enforced as a bound, but callers are not told of it."""
        return self.most not in (LARGEST, math.inf)
