"""Field rules: a caller's arguments in, checked values out."""

from collections.abc import Callable, ItemsView, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from proxy import jsontext
from proxy.errors import Refusal, listing, shorten, suggestion
from proxy.firecrawl.fields import CLIENT_EXTRAS, Changes, Field, Values
from proxy.firecrawl.kinds import (
    BOOLEAN,
    OBJECT,
    TAGGED,
    URL,
    as_list,
    is_empty,
    says_nothing,
    split,
    unpack,
)
from proxy.policy.problems import Place
from proxy.policy.rules.constraints.constraint import Constraint
from proxy.policy.rules.constraints.one_of import OneOf

Action = Literal["allow", "drop", "deny", "set"]
Check = Callable[[Any, Changes], Any]

_REFUSED: Final = object()


@dataclass(frozen=True, slots=True)
class FieldRule:
    """One field's rule. Its constraints are the policy's and Firecrawl's together."""

    name: str  # dotted, from the top of the request
    place: Place = field(compare=False)
    # A cache of the checked item for each choice, filled as calls name them in a list.
    _chosen: Values = field(default_factory=dict, init=False, compare=False, repr=False)
    field: Field
    action: Action = "allow"
    fallback: Any = None  # sent in place of an absent value; for `set`, of any value
    required: bool = False
    constraints: tuple[Constraint, ...] = ()  # on the value, or on each item of a list
    list_constraints: tuple[Constraint, ...] = ()
    otherwise: str = "reject"
    keys: "FieldRules | None" = None  # for an object
    options: "Mapping[str, FieldRules] | None" = None  # for the keys beside each tagged choice

    @property
    def sends(self) -> bool:
        return self.action in ("allow", "set")

    @property
    def is_demanded(self) -> bool:
        """Whether a call without it is refused."""
        return self.required and self.fallback is None

    @property
    def is_always_sent(self) -> bool:
        return self.required or self.fallback is not None

    @property
    def is_constrained(self) -> bool:
        return bool(self.constraints or self.list_constraints)

    @property
    def choices(self) -> list[Any] | None:
        """Every value that it accepts, if the policy or Firecrawl lists them."""
        listed = (each for each in self.constraints if type(each) is OneOf)
        return next(([*each.spellings.values()] for each in listed), None)

    @property
    def check(self) -> Check:
        """From a caller's value to the one to send, or to None for none."""
        return self._check_list if self.field.many else self._check_one

    def accept(self, value: Any) -> Any:
        """The spelling to send if a value or an item meets every constraint, else None."""
        for constraint in self.constraints:
            if (value := constraint.accept(value)) is None:
                break
        return value

    def nearest(self, value: Any) -> Any:
        """The value or item that meets every constraint and is nearest to this one, or None."""
        return _nearest(self.constraints, value)

    def nearest_list(self, items: list[Any]) -> Any:
        return _nearest(self.list_constraints, items)

    def wanted(self) -> str:
        """What would be accepted, in words."""
        item, whole = self.field.kind.noun, "a list"
        for constraint in self.constraints:
            item = constraint.describe(item)
        if self.keys and self.field.kind is not BOOLEAN:
            item += f" with {listing(self.keys.open())}"
        for constraint in self.list_constraints:
            whole = constraint.describe(whole)
        return f"{whole}, each {item}" if self.field.many else item

    def describe(self) -> str:
        """The whole rule, in words."""
        fallback = shorten(jsontext.encode(self.fallback).decode())
        if self.action != "allow":
            return f"set to {fallback}" if self.action == "set" else self.action
        parts = [self.wanted()]
        if self.otherwise != "reject":
            parts.append(f"otherwise {self.otherwise}")
        if self.is_always_sent:
            parts.append("required" if self.fallback is None else f"default {fallback}")
        return "; ".join(parts)

    def refusal(self, complaint: str | None = None) -> Refusal:
        message = f"{self.name} {complaint or f'must be {self.wanted()}'}"
        path = tuple(self.name.split("."))
        return Refusal("INVALID_VALUE", message, rule=f"fields.{self.name}", path=path)

    def _check_list(self, value: Any, changes: Changes) -> Any:
        items = []
        for item in value if type(value) is list else as_list(value):
            if type(item) is str and item in self._chosen:
                items.append(self._chosen[item])
            elif type(item) is str and "," in item and self.field.kind.splits:
                parts = (self._check_item(part, changes) for part in split(item))
                items += [part for part in parts if part is not None]
            elif (item := self._check_item(item, changes)) is not None:
                items.append(item)
        if not items:
            # Absent, such a field would mean Firecrawl's default, which is more than was allowed.
            return (
                items if self.field.takes_empty_list and not _is_null(self.field, value) else None
            )
        if len(items) > 1 and self.field.kind is TAGGED and not self.field.is_sequence:
            items = list({item["type"]: item for item in items}.values())  # each is done once
        elif self.field.kind is URL:
            items = list(dict.fromkeys(items))  # Firecrawl would fetch and bill a repeat again.
        for constraint in self.list_constraints:
            if constraint.accept(items) is None:
                self._drop_or_refuse(changes)
                return self.nearest_list(items) or None
        return items

    def _check_item(self, given: Any, changes: Changes) -> Any:
        item = self._check_one(given, changes)
        # Cache it only if nothing was changed, since a cached item would not report its change.
        if item is not None and not changes and given in self.field.choices:
            self._chosen[given] = item
        return item

    def _check_one(self, given: Any, changes: Changes) -> Any:
        kind = self.field.kind
        value = kind.read(given)
        if value is None:
            if says_nothing(given) and not kind.is_free:
                return None
            if kind is URL and self.field.many:
                return self._drop_or_refuse(changes)
            return self._check_long_form(given, changes)
        if kind is TAGGED:
            return self._check_tagged(value, changes)
        if self.keys is not None and kind is not BOOLEAN:
            value = self.keys.check(value, changes)
            if not value:
                return None
        if (accepted := self.accept(value)) is not None:
            return accepted
        if self.otherwise == "clamp" and (nearest := self.nearest(value)) is not None:
            changes[self.name] = "clamped"
            return nearest
        return self._drop_or_refuse(changes)

    def _check_long_form(self, given: Any, changes: Changes) -> Any:
        """A flag that has keys takes an object of them in place of `true`."""
        options = OBJECT.read(given)
        if self.keys is None or self.field.kind is not BOOLEAN or options is None:
            raise self.refusal()
        if self.accept(True) is None:
            return self._drop_or_refuse(changes)
        return self.keys.check(options, changes) or True

    def _check_tagged(self, item: Values, changes: Changes) -> Any:
        written = item["type"].strip().lower()
        if written in self.field.aliases:
            item = item | self.field.aliases[written]
            written = item["type"]
        rest: Values = {}
        if self.options is not None and written in self.options:
            given = {key: value for key, value in item.items() if key != "type"}
            rest = self.options[written].check(given, changes)
        if (name := self.accept(written)) is None:
            return self._drop_or_refuse(changes)
        return {"type": name} | rest if rest else {"type": name}

    def _drop_or_refuse(self, changes: Changes) -> Any:
        if self.otherwise != "drop":
            raise self.refusal()
        changes[self.name] = "dropped"


@dataclass(frozen=True, slots=True)
class FieldRules:
    """The rules for the keys of one object. Make one with `of`."""

    prefix: str
    known: Mapping[str, Field]
    by_name: Mapping[str, FieldRule]
    checks: Mapping[str, Check] = field(compare=False, repr=False)  # of the rules that allow
    free_flags: frozenset[str]  # the allowed flags that take both `true` and `false`
    extras: frozenset[str]  # left out in silence where no rule names them
    # Firecrawl's own rule for each field that the policy does not list. It is empty unless such a
    # field is forgiven when it asks for nothing.
    forgiven: Mapping[str, FieldRule] = field(repr=False)
    always_sent: tuple[tuple[str, FieldRule], ...]
    dependent: tuple[tuple[str, FieldRule], ...]  # what is sent for these depends on another field

    @staticmethod
    def of(
        prefix: str,
        known: Mapping[str, Field],
        rules: Mapping[str, FieldRule],
        extras: frozenset[str] = frozenset(),
        forgiven: Mapping[str, FieldRule] | None = None,
    ) -> "FieldRules":
        named = rules.items()
        checks = {name: rule.check for name, rule in named if rule.action == "allow"}
        free_flags = [name for name in checks if _is_free_flag(rules[name])]
        always_sent = [(name, rule) for name, rule in named if rule.is_always_sent]
        sendable = {*rules, *(forgiven or ())}
        dependent = [
            (name, rule)
            for name, rule in named
            if rule.sends
            and (rule.field.needs or (rule.constraints and rule.field.derived_from in sendable))
        ]
        return FieldRules(
            prefix,
            known,
            rules,
            checks,
            frozenset(free_flags),
            extras,
            forgiven or {},
            (*always_sent,),
            (*dependent,),
        )

    @property
    def is_rest(self) -> bool:
        """Whether these are the top-level rules of a REST route."""
        return self.extras is CLIENT_EXTRAS

    def get(self, name: str) -> FieldRule | None:
        return self.by_name.get(name)

    def items(self) -> ItemsView[str, FieldRule]:
        return self.by_name.items()

    def open(self) -> list[str]:
        """The names whose value is the caller's to choose."""
        return [name for name, rule in self.items() if rule.action == "allow"]

    def in_isolation(self) -> "FieldRules":
        """The same rules, for judging one field with no regard to the others."""
        return replace(self, always_sent=(), dependent=())

    def check(self, given: Values, changes: Changes) -> Values:
        values, checks = {}, self.checks
        for name, value in given.items():
            if type(value) is bool and name in self.free_flags:
                values[name] = value
            elif not value and is_empty(value) and self._is_absent(name, value):
                continue
            elif name in checks:
                if (value := checks[name](value, changes)) is not None:
                    values[name] = value
            elif name in self.by_name or name not in self.extras:
                values |= self._unruled(name, value, changes)
        for name, rule in self.always_sent:
            if name not in values:
                if rule.fallback is None:
                    raise rule.refusal(f"is required, as {rule.wanted()}")
                values[name] = rule.fallback
        for name, rule in self.dependent:
            _follow_dependency(name, rule, given, values)
        return values

    def _is_absent(self, name: str, empty: Any) -> bool:
        if (known := self.known.get(name)) is None:
            return name in self.by_name and self.by_name[name].action != "deny"
        return not (known.takes_empty_list and empty == [])

    def _unruled(self, name: str, value: Any, changes: Changes) -> Values:
        """What is sent, if anything, for a value that no rule allows."""
        rule, known = self.by_name.get(name), self.known.get(name)
        if known and _is_null(known, value):
            return {}
        if rule is None and name in self.forgiven:
            checked = _checked(self.forgiven[name], value)
            if checked is not _REFUSED and checked in self.known[name].unruled:
                return {name: checked}
            if _asks_for_nothing(self.forgiven[name], checked):
                return {}
        if rule is None and self.forgiven and (is_empty(value) or value == {}):
            return {}
        is_empty_list = known and known.many and not known.takes_empty_list and unpack(value) == []
        is_idle = rule is None and known and self.is_rest and _fetches_nothing(known, value)
        if not (is_empty_list or is_idle):
            self._withhold(name, value, rule, changes)
        return {}

    def _withhold(self, name: str, value: Any, rule: FieldRule | None, changes: Changes) -> None:
        if rule is None or rule.action == "deny":
            raise self._not_allowed(name, rule)
        if rule.action == "drop":
            changes[rule.name] = "dropped"
        elif not _means_the_same(rule, value):
            changes[rule.name] = "set"

    def _not_allowed(self, name: str, rule: FieldRule | None) -> Refusal:
        hint = "" if rule or name in self.known else suggestion(name, self.open())
        shown = self.prefix + shorten(name)
        return Refusal(
            "FIELD_NOT_ALLOWED",
            f"{shown} is not allowed{hint}; allowed: {listing(self.open())}",
            rule=f"fields.{rule.name if rule else self.prefix}".rstrip("."),
            path=(*self.prefix.split(".")[:-1], shorten(name)),
        )


def _is_null(known: Field, value: Any) -> bool:
    """Whether a value, or every item of it, is text that stands for no value."""
    items = as_list(value) if known.many else [value]
    return bool(items) and not known.kind.is_free and all(map(says_nothing, items))


def _is_free_flag(rule: FieldRule) -> bool:
    return rule.field.kind is BOOLEAN and not (rule.field.many or rule.constraints)


def _nearest(constraints: tuple[Constraint, ...], value: Any) -> Any:
    for constraint in constraints:
        if value is not None and constraint.accept(value) is None:
            value = constraint.nearest(value)
    # Meeting one constraint may have broken an earlier one.
    is_met = value is not None and all(each.accept(value) is not None for each in constraints)
    return value if is_met else None


def _follow_dependency(name: str, rule: FieldRule, given: Values, values: Values) -> None:
    known = rule.field
    if known.needs and known.needs not in values:
        values.pop(name, None)
        value = given.get(name)
        if rule.action == "allow" and not (is_empty(value) or _is_null(known, value)):
            raise rule.refusal(f"needs a {known.needs}")
    elif known.derived_from in values and name not in values:
        # Left to itself, Firecrawl would derive a value, which might break the rule.
        values[name] = rule.accept(known.default)


def _checked(rule: FieldRule, value: Any) -> Any:
    try:
        return rule.check(value, {})
    except Refusal:
        return _REFUSED


def _asks_for_nothing(rule: FieldRule, checked: Any) -> bool:
    """Whether a checked value is empty, or is what Firecrawl would do anyway."""
    if rule.keys is not None and rule.field.kind is OBJECT and type(checked) is dict:
        return all(_asks_for_nothing(rule.keys.by_name[key], each) for key, each in checked.items())
    default = rule.field.default
    return checked in (None, {}) or (default is not None and checked == _checked(rule, default))


def _fetches_nothing(known: Field, value: Any) -> bool:
    """Official clients send the options for fetching pages even when they ask for no page."""
    options = OBJECT.read(value) if known.can_fetch and not known.fetches else None
    return options is not None and all(
        is_empty(unpack(options.get(name))) or _is_null(switch, options[name])
        for name, switch in known.fields.items()
        if switch.can_fetch
    )


def _means_the_same(rule: FieldRule, value: Any) -> bool:
    changes: Changes = {}
    try:
        return bool(rule.check(value, changes) == rule.fallback) and not changes
    except Refusal:
        return False
