"""The most that one call can cost under an endpoint's rules.

No table says which values cost most. Each candidate is priced by the operation itself.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from proxy.firecrawl.fields import LARGEST, Values
from proxy.firecrawl.kinds import BOOLEAN, TAGGED, URL
from proxy.policy.model import Endpoint, Rules, Upstream
from proxy.policy.rules.fields import FieldRule, FieldRules
from proxy.policy.rules.sendable import can_send_unknown
from proxy.policy.sending import request_for

Price = Callable[[Any], float]

_ANY_TEXT = ""  # operations price an empty text as the dearest that it could be
_LONGEST_LIST = [_ANY_TEXT] * 100_000  # more items than a request's body can hold


class WorstCase(NamedTuple):
    list_price: int
    ceiling: int | None  # None if nothing bounds what a call can cost

    @property
    def credits(self) -> int:
        return self.list_price if self.ceiling is None else self.ceiling


def worst_case(endpoint: Endpoint, rules: Rules) -> WorstCase:
    operation = endpoint.operation
    listed = _most(endpoint, rules, operation.list_price)
    if can_send_unknown(rules.fields):
        return WorstCase(int(listed), None)
    ceiling = _most(endpoint, rules, operation.ceiling) if rules.page_content else listed
    return WorstCase(int(listed), None if ceiling == math.inf else int(ceiling))


def _most(endpoint: Endpoint, rules: Rules, of: Callable[[Values, str], int | None]) -> float:
    signature = endpoint.signature

    def price(upstream: Upstream, values: Values) -> float:
        values = signature.supplied | values
        values = signature.translate(values) if signature.translate else values
        credits = of(request_for(endpoint, rules, values, upstream, {}), upstream.api)
        return math.inf if credits is None else credits

    prices = [partial(price, upstream) for upstream in endpoint.upstreams]
    return max((each(_dearest(rules.fields, each)) for each in prices), default=0)


def _dearest(fields: FieldRules, price: Price) -> Values:
    """Start with everything switched on, since one option can be dear only beside another."""
    values = _fullest_object(fields)
    for name in fields.open():
        if fields.by_name[name].field.only_shapes:
            continue

        def price_with(value: Any, name: str = name) -> float:
            return price(_with(values, name, value))

        rule = fields.by_name[name]
        candidates = _candidates(rule, price_with) + [None] * (not rule.is_always_sent)
        values[name] = max(candidates, key=price_with) if candidates[1:] else candidates[0]
    return _with(values, "", None)


def _with(values: Values, name: str, value: Any) -> Values:
    return {key: each for key, each in (values | {name: value}).items() if each is not None}


def _candidates(rule: FieldRule, price: Price) -> list[Any]:
    """The values that may be the dearest. Of equally dear ones the first is kept."""
    if not rule.field.many:
        return _items(rule, price)
    if rule.choices is None and rule.keys is None:
        return [_fullest(rule)]
    items = _items(rule, lambda item: price([item]))
    if rule.nearest_list(items) != items:  # the list is cut short, so the dearest must come first
        items.sort(key=lambda item: -price([item]))
    return [rule.nearest_list(items)]


def _items(rule: FieldRule, price: Price) -> list[Any]:
    if rule.keys is not None and rule.field.kind is not BOOLEAN:
        return [_dearest(rule.keys, price)]
    if rule.field.kind is not TAGGED:
        return _scalars(rule)
    return [_dearest_tagged(rule, name, price) for name in rule.choices or ()]


def _dearest_tagged(rule: FieldRule, name: str, price: Price) -> Values:
    options = (rule.options or {}).get(name.lower())
    tag = {"type": name}
    return tag | _dearest(options, lambda more: price(tag | more)) if options else tag


def _scalars(rule: FieldRule) -> list[Any]:
    if rule.choices is not None:
        return sorted(rule.choices, reverse=True)
    if rule.field.kind.is_number:
        edges = [n for edge in (LARGEST, -LARGEST) if (n := rule.nearest(edge)) is not None]
        return edges or [LARGEST]
    if rule.field.kind is BOOLEAN:
        return [True, False]
    return [_ANY_TEXT if rule.field.kind.is_text else {}]


def _fullest_object(fields: FieldRules) -> Values:
    return {name: _fullest(rule) for name, rule in fields.items() if rule.sends}


def _fullest(rule: FieldRule) -> Any:
    if rule.action == "set":
        return rule.fallback
    if rule.keys is not None and rule.field.kind is not BOOLEAN:
        items: list[Any] = [_fullest_object(rule.keys)]
    elif rule.field.kind is TAGGED:
        items = [{"type": name} for name in rule.choices or ()]
    else:
        items = _scalars(rule)
    if not rule.field.many:
        return items[0]
    is_counted = rule.field.kind is URL and rule.choices is None  # each URL is a page to pay for
    return rule.nearest_list(_LONGEST_LIST if is_counted else items)
