"""Of hits with the same URL, only the first is kept. This rule has no setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import Operation
from proxy.policy.rules.constraints.constraint import Warn
from proxy.policy.rules.results.group import Group
from proxy.policy.rules.results.rule import HitRule


@dataclass(frozen=True, slots=True)
class Repeats(HitRule):
    settings = ()

    @classmethod
    def compile(cls, stated: Mapping[str, Any], warn: Warn) -> Self:
        return cls()

    def plus(self, other: Self) -> Self:
        return self

    def terms(self, operation: Operation) -> list[str]:
        return []

    def sift(self, group: Group, asked: Values) -> None:
        # An image's `url` is the page that shows it, and one page may show several.
        urls = [hit.image_url for hit in group.hits] if group.name == "images" else group.urls
        if len(set(urls)) == len(urls):
            return
        seen = set()
        for position, url in enumerate(urls):
            if url and position not in group.gone:
                if url in seen:
                    group.gone.add(position)
                seen.add(url)
