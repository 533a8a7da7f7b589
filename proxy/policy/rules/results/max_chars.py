"""`max_chars`: the most characters in each text of a page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.operation import Operation
from proxy.jsontext import Text, cut
from proxy.policy.rules.constraints.constraint import Warn
from proxy.policy.rules.results.rule import TextRule, tighter
from proxy.policy.syntax import SIZE, Setting


@dataclass(frozen=True, slots=True)
class MaxChars(TextRule):
    most: int | None

    settings = (
        Setting("max_chars", SIZE, "Cuts each text of a page, and each passage, to this length."),
    )

    @classmethod
    def compile(cls, stated: Mapping[str, Any], warn: Warn) -> Self:
        return cls(stated.get("max_chars"))

    def plus(self, other: Self) -> Self:
        return type(self)(tighter(self.most, other.most))

    def terms(self, operation: Operation) -> list[str]:
        return [f"Page text is cut at {self.most} characters."] if self.most else []

    def is_within(self, older: Self) -> bool:
        return self.plus(older) == self

    def why_idle(self, operation: Operation, fetches_pages: bool, route: str) -> str | None:
        if self.most and operation.effect.fetches == "on request" and not fetches_pages:
            return f"max_chars does nothing on {route}, since no page is fetched"
        return None

    def is_set(self) -> bool:
        return self.most is not None

    def rewrite(self, text: Text) -> Text:
        return text if self.most is None else cut(text, self.most)

    def __str__(self) -> str:
        return str(self.most or "any")
