"""Compiling field rules."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from proxy import jsontext
from proxy.errors import Refusal, listing, shorten, suggestion
from proxy.firecrawl import kinds
from proxy.firecrawl.fields import FORBIDDEN, Changes, Field, option
from proxy.policy.compiler.absence import fill_absence
from proxy.policy.problems import Place, Problems
from proxy.policy.rules.constraints.catalogue import CONSTRAINTS
from proxy.policy.rules.constraints.constraint import Constraint, Warn
from proxy.policy.rules.constraints.one_of import OneOf
from proxy.policy.rules.fields import FieldRule, FieldRules
from proxy.policy.source.document import Map, Node, Seq, as_json, is_null
from proxy.policy.source.language import ACTIONS, RuleSection, Word
from proxy.policy.source.scalars import TRUTHS

Sections = Mapping[str, RuleSection]

_KINDS = {
    "string": kinds.TEXT,
    "integer": kinds.INTEGER,
    "number": kinds.NUMBER,
    "boolean": kinds.BOOLEAN,
    "list": kinds.TEXT,
    "object": kinds.OBJECT,
}
# One object for each, so that two policies' fields of one type compare equal.
_TYPED = {name: option(kind, many=name == "list") for name, kind in _KINDS.items()}
_OBJECTS = option(kinds.OBJECT, many=True)
_UNTYPED = option(kinds.TEXT)
_NOWHERE = Place("", 0)


class FieldCompiler:
    def __init__(self, problems: Problems, *, is_rest: bool, page_content: bool) -> None:
        self._problems = problems
        self._is_rest = is_rest
        self._page_content = page_content

    def fields(
        self,
        sections: Sections,
        known: Mapping[str, Field],
        place: Place,
        *,
        prefix: str = "",
        forgives_defaults: bool,
    ) -> FieldRules:
        rules = {
            name: self._rule(prefix + name, section, known.get(name), known)
            for name, section in sections.items()
        }
        if not (self._is_rest and forgives_defaults):
            return FieldRules.of(prefix, known, rules)
        unlisted = {name: widest(prefix + name, known[name]) for name in known if name not in rules}
        shaping = {name: rule for name, rule in unlisted.items() if rule.field.only_shapes}
        rules |= {name: replace(rule, place=place) for name, rule in shaping.items()}
        forgiven = {name: rule for name, rule in unlisted.items() if name not in shaping}
        return FieldRules.of(prefix, known, rules, forgiven=forgiven)

    def _rule(
        self, name: str, section: RuleSection, field: Field | None, known: Mapping[str, Field]
    ) -> FieldRule:
        place, action = section.at(), self._action(name, section)
        key = name.rpartition(".")[2]
        if not name.isascii() or not name.isprintable() or not name:
            self._problems.error(place, f"{name!a} is not a field's name; use plain ASCII")
        if action is None:  # It is reported, so this stand-in must cause no further error.
            stand_in: Any = "allow" if field and field.required else "drop"
            return FieldRule(name, place, field or _UNTYPED, stand_in)
        if action in ("drop", "deny"):
            if field is None and (hint := suggestion(key, known)):
                self._problems.warn(place, f"{name} is not a field of this operation{hint}")
            return FieldRule(name, place, field or _UNTYPED, action)
        if key in FORBIDDEN or key.startswith("__"):
            reason = "it reaches what callers must not share, or escapes the price list"
            self._problems.error(
                place, f"{name} cannot be allowed, since {reason}; write {key}: drop"
            )
            return FieldRule(name, place, _UNTYPED, "drop")
        if name == "user":
            message = "user names an end user, and is never sent; remove its rule"
            self._problems.error(place, message)
            return FieldRule(name, place, _UNTYPED, "drop")
        if field is None and section.type is None:
            hint = suggestion(key, known)
            advice = f"use {listing(known)}, or give a newer field its type"
            if not section.has("type"):
                self._problems.error(place, f"{name} is not a known field{hint}; {advice}")
            return FieldRule(name, place, _UNTYPED, "allow")
        self._check_page_content(name, place, field)
        if field is None:
            is_objects = section.type == "list" and section.fields is not None
            field = _OBJECTS if is_objects else _TYPED[str(section.type)]
        elif section.type not in (None, "list" if field.many else field.kind.type):
            self._problems.error(section.at("type"), f"{name} has another type; remove type")
        rule = replace(widest(name, field), place=place)
        # A bare `allow` narrows nothing, but an object must still be checked for its keys.
        if section.source or section.unread or field.kind is kinds.OBJECT:
            rule = self._narrow(rule, section)
        return self._fill(rule if action == rule.action else replace(rule, action=action), section)

    def _action(self, name: str, section: RuleSection) -> Any:
        if not isinstance(section.source, Word):
            return "set" if section.has("set") else "allow"
        word = section.source.word.lower()
        if word not in ACTIONS:
            found = f"the rule {word[:40]!r}{suggestion(word, ACTIONS)}" if word else "no rule"
            advice = "write allow, drop, deny, or a mapping such as {max: 20} or {set: VALUE}"
            self._problems.error(section.at(), f"{name} has {found}; {advice}")
        return word if word in ACTIONS else None

    def _check_page_content(self, name: str, place: Place, field: Field | None) -> None:
        """A key that fetches is reported once, at the field that holds it."""
        if not self._page_content and (field is None or (field.can_fetch and "." not in name)):
            risk = "makes Firecrawl fetch pages" if field else "is unknown, so it might fetch pages"
            advice = f"add page_content: true, or write {name}: drop"
            self._problems.error(place, f"{name} {risk}; {advice}")

    def _narrow(self, rule: FieldRule, section: RuleSection) -> FieldRule:
        name, field = rule.name, rule.field
        if not self._fits(rule, section):
            return rule
        if field.kind is kinds.OBJECT and not (field.is_whole or section.given("set", "fields")):
            example = listing(field.fields, 3)
            advice = f"list its keys under fields ({example})" if example else "add fields"
            self._problems.error(section.at(), f"{name} is an object; {advice}")
        if section.fields is not None:
            keys = self.fields(
                section.fields,
                field.fields,
                rule.place,
                prefix=f"{name}.",
                forgives_defaults=field.forgives_defaults,
            )
            rule = replace(rule, keys=keys)
        elif field.kind is kinds.OBJECT and not (field.is_whole or section.has("set")):
            # The lack of `fields` was reported above, so no key is allowed meanwhile.
            rule = replace(rule, keys=FieldRules.of(f"{name}.", field.fields, {}))
        elif field.kind is kinds.OBJECT and not field.fields:
            # Nothing is known of its keys, and no caller chooses them.
            rule = replace(rule, keys=None)
        narrowed = _constrained(
            rule,
            {kind: self._stated(kind, rule, section) for kind in _fitting(field)},
            lambda key, message: self._problems.warn(section.at(key), message),
            required=rule.required or section.required,
            otherwise=section.otherwise,
        )
        if any(each.is_impossible() for each in narrowed.constraints + narrowed.list_constraints):
            message = f"no value of {name} fits its rule; loosen or deny it"
            self._problems.error(section.at(), message)
            return rule
        return narrowed

    def _fits(self, rule: FieldRule, section: RuleSection) -> bool:
        suited = _fitting(rule.field)
        fitting = {each.key: kind in suited for kind in CONSTRAINTS for each in kind.settings}
        fitting["fields"] = rule.field.kind in (kinds.OBJECT, kinds.TEXT_MAP)
        misfits = [key for key in section.readable(*fitting) if not fitting[key]]
        for key in misfits:
            usable = listing(key for key, fits in fitting.items() if fits)
            self._problems.error(section.at(key), f"{key} does not fit {rule.name}; use {usable}")
        if not misfits and section.otherwise == "clamp" and not rule.field.kind.is_number:
            problem = f"only a number can be clamped, and {rule.name} is not one"
            self._problems.error(section.at("otherwise"), f"{problem}; use reject or drop")
            return False
        return not misfits

    def _stated(
        self, kind: type[Constraint], rule: FieldRule, section: RuleSection
    ) -> dict[str, Any]:
        stated = section.stated(kind.settings)
        # A setting with no syntax of its own holds values of the field, as `values` does.
        holding_values = [each.key for each in kind.settings if each.syntax is None]
        for key in [key for key in holding_values if key in stated]:
            nodes = stated[key] if isinstance(stated[key], Seq) else [stated[key]]
            stated[key] = [v for node in nodes if (v := self._own_value(rule, node)) is not None]
            if nodes and not stated[key]:  # each has been reported
                del stated[key]
        return stated

    def _own_value(self, rule: FieldRule, node: Node) -> Any:
        """One value or item of the rule's field, as it would be sent."""
        field, value = rule.field, typed(rule.field, node)
        try:
            checked = rule.check([value] if field.many else value, {})
            if checked is None or (field.many and len(checked) != 1):
                raise rule.refusal("takes one value here, which is not blank or null")
            value = checked[0] if field.many else checked
        except Refusal as refusal:
            hint = suggestion(str(node), field.choices)
            shown = shorten(jsontext.encode(as_json(node)).decode(), 40)
            self._problems.error(node.place, f"{shown} is not possible{hint}; {refusal}")
            return None
        return value["type"] if field.kind is kinds.TAGGED else value

    def _fill(self, rule: FieldRule, section: RuleSection) -> FieldRule:
        """Give the rule what it sends for an absent value."""
        if section.readable("set") and section.readable("default", "required"):
            message = "set always applies; remove default and required"
            self._problems.error(section.at("set"), message)
        key = "set" if section.has("set") else "default"
        if (node := getattr(section, key)) is None:
            selects = any(kind.selects and section.stated(kind.settings) for kind in CONSTRAINTS)
            return fill_absence(rule, selects, self._problems)
        changes: Changes = {}
        try:
            value = typed(rule.field, node)
            is_absent = kinds.is_empty(value) and not (rule.field.takes_empty_list and value == [])
            fallback = None if is_absent else rule.check(value, changes)
            if fallback is None or changes:
                raise rule.refusal()
        except Refusal as refusal:
            self._problems.error(section.at(key), f"{key} breaks its own rule; {refusal}")
            return replace(rule, action="allow")
        return replace(rule, fallback=fallback)


@cache
def widest(name: str, field: Field) -> FieldRule:
    """The rule that Firecrawl's own type and bounds make."""

    def all_of(known: Mapping[str, Field]) -> FieldRules:
        rules = {key: widest(f"{name}.{key}", each) for key, each in known.items()}
        return FieldRules.of(f"{name}.", known, rules)

    keys = field.options or {}
    options = {each.lower(): all_of(keys.get(each, {})) for each in field.choices if keys}
    rule = FieldRule(
        name,
        _NOWHERE,
        field,
        required=field.required,
        keys=all_of(field.fields) if field.kind is kinds.OBJECT or field.fields else None,
        options=options or None,
    )
    return _constrained(rule, {kind: {} for kind in _fitting(field)}, lambda key, message: None)


@cache
def _fitting(field: Field) -> tuple[type[Constraint], ...]:
    return tuple(kind for kind in CONSTRAINTS if kind.fits(field))


def _constrained(
    rule: FieldRule,
    stated: Mapping[type[Constraint], Mapping[str, Any]],
    warn: Warn,
    **changes: Any,
) -> FieldRule:
    found = [one for kind in stated if (one := kind.compile(stated[kind], rule.field, warn))]
    each = [constraint for constraint in found if not constraint.judges_list]
    if listed := next((constraint for constraint in each if type(constraint) is OneOf), None):
        each = [listed.thinned(other for other in each if other is not listed)]
    whole = [constraint for constraint in found if constraint.judges_list]
    return replace(rule, constraints=tuple(each), list_constraints=tuple(whole), **changes)


def typed(field: Field | None, node: Node) -> Any:
    """A value from the file, with each bare scalar read as its field needs."""
    if field is None or is_null(node) or field.kind is kinds.JSON_SCHEMA:
        return as_json(node)
    if isinstance(node, Seq):
        return [typed(field, item) for item in node]
    if isinstance(node, Map):
        inner = _UNTYPED if field.kind is kinds.TEXT_MAP else None
        return {str(key): typed(field.fields.get(key, inner), value) for key, value in node.items()}
    if field.kind is kinds.BOOLEAN and not node.quoted:
        return TRUTHS.get(node.lower(), str(node))
    return str(node) if field.kind.is_text else as_json(node)
