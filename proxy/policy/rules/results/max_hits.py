"""`max`: the most hits in a group."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Operation
from proxy.policy.rules.constraints.constraint import Warn
from proxy.policy.rules.results.group import Group
from proxy.policy.rules.results.rule import HitRule, tighter
from proxy.policy.syntax import SIZE, Setting


@dataclass(frozen=True, slots=True)
class MaxHits(HitRule):
    most: int | None

    settings = (
        Setting("max", SIZE, "The most hits in each group, links in a map, or pages in one reply."),
    )

    @classmethod
    def compile(cls, stated: Mapping[str, Any], warn: Warn) -> Self:
        return cls(stated.get("max"))

    def plus(self, other: Self) -> Self:
        return type(self)(tighter(self.most, other.most))

    def terms(self, operation: Operation) -> list[str]:
        applies = self.most and operation.shape.has_groups
        return [f"At most {self.most} results of a kind come back."] if applies else []

    def is_within(self, older: Self) -> bool:
        return self.plus(older) == self

    def sift(self, group: Group, asked: Values) -> None:
        most = asked.get("max") if self.most is None else tighter(self.most, asked.get("max"))
        if most is not None and len(group.hits) - len(group.gone) > most:
            group.gone.update(group.left()[most:])
            group.is_cut_short = True

    def __str__(self) -> str:
        return str(self.most or "any")
