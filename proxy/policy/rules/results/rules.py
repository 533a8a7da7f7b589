"""All the result rules that bind a call, and their verdict on a reply."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import count
from typing import Final, TypeVar, final

from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.shape import Results, Rewrite
from proxy.policy.rules.results.group import Group
from proxy.policy.rules.results.rule import HitRule, ResultRule, TextRule

R = TypeVar("R", bound=ResultRule)
Sift = Callable[[Group, Values], None]

_serials: Final = count()


@final
class ResultRules:
    __slots__ = ("_guard", "_rewrite", "_serial", "_sifts", "each")

    def __init__(self, rules: Iterable[ResultRule], guard: Sift | None = None) -> None:
        """`guard` removes hits before any rule does. No setting under `results` concerns it."""
        self._guard = guard
        self.each = tuple(rules)  # one of each kind, in the catalogue's order
        self._sifts: list[Sift] = [guard] if guard else []
        self._sifts += [rule.sift for rule in self.each if isinstance(rule, HitRule)]
        text_rules = [rule for rule in self.each if isinstance(rule, TextRule) and rule.is_set()]
        rewrites: list[Rewrite] = [rule.rewrite for rule in text_rules]
        self._rewrite = reduce(_one_then_other, rewrites) if rewrites else None
        self._serial = next(_serials)

    def __getitem__(self, kind: type[R]) -> R:
        return next(rule for rule in self.each if isinstance(rule, kind))

    @property
    def rewrites_texts(self) -> bool:
        return self._rewrite is not None

    def plus(self, other: "ResultRules") -> "ResultRules":
        pairs = zip(self.each, other.each, strict=True)
        return ResultRules((one.plus(more) for one, more in pairs), self._guard or other._guard)

    def is_same_as(self, other: "ResultRules") -> bool:
        return (self._guard, self.each) == (other._guard, other.each)

    def apply(self, reply: Reply, asked: Values) -> Results:
        """`asked` is what the request itself demands, by the keys of `results`."""
        results, terms = Results(reply, self._rewrite), None
        # A cached reply meets the same rules again and again, so it remembers having passed them.
        if reply.is_shared and list not in map(type, asked.values()):
            terms = (self._serial, asked)
            if reply.passes == terms:
                return results
        for name, hits in reply.groups.items():
            group = Group(name, hits)
            for sift in self._sifts:
                sift(group, asked)
            if group.gone:
                results.kept[name] = group.left()
                results.removed += len(group.gone)
                results.is_cut_short |= group.is_cut_short
        if not results.kept:
            reply.passes = terms
        return results


def _one_then_other(one: Rewrite, other: Rewrite) -> Rewrite:
    return lambda text: other(one(text))
