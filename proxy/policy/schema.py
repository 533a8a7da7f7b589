"""The JSON Schema of a tool's arguments, from the rules that will judge them."""

from typing import Any

from proxy.firecrawl.catalogue import LARGEST, Values
from proxy.firecrawl.kinds import TAGGED
from proxy.policy.fields import Fields, Rule


def object_schema(fields: Fields) -> Values:
    """Dropped and set fields are left out: a model gains nothing by sending them."""
    rules = {name: fields.rules[name] for name in fields.open()}
    schema = {
        "type": "object",
        "properties": {name: _field_schema(rule) for name, rule in rules.items()},
        "additionalProperties": False,
    }
    required = [name for name, rule in rules.items() if rule.is_demanded]
    return schema | {"required": required} if required else schema


def _field_schema(rule: Rule) -> Values:
    schema, demanded = _item_schema(rule), rule.is_demanded
    if demanded and rule.fields:
        schema["minProperties"] = 1  # an empty value counts as absent
    if rule.field.many:
        schema = {"type": "array", "items": schema}
        schema |= _present(minItems=1 if demanded else None, maxItems=rule.max_items)
    elif demanded and schema["type"] == "string":
        schema["minLength"] = 1
    default = rule.fallback
    if default is not None and rule.field.kind is TAGGED:
        default = [item["type"] for item in default]
    return schema | _present(description=rule.field.about or None, default=default)


def _item_schema(rule: Rule) -> Values:
    kind = rule.field.kind
    if rule.fields is not None:
        return object_schema(rule.fields)
    if rule.values is not None:
        names: Values = {"type": kind.type, "enum": rule.allowed()}
        shaped = [
            _tagged_schema(name, options)
            for name, options in (rule.options or {}).items()
            if options.rules and name in names["enum"]
        ]
        return {"anyOf": [names, *shaped]} if shaped else names
    schema = kind.schema | _present(
        minimum=rule.min,
        maximum=None if rule.max == LARGEST else rule.max,
        maxLength=min(filter(None, (rule.max_length, kind.schema.get("maxLength"))), default=None),
    )
    if rule.pattern:
        stated = {"pattern": rule.pattern.text}
        schema |= {"allOf": [stated]} if "pattern" in schema else stated
    if rule.deny_pattern:
        schema["not"] = {"pattern": rule.deny_pattern.text}
    return schema


def _tagged_schema(name: str, options: Fields) -> Values:
    schema = object_schema(options)
    schema["properties"]["type"] = {"type": "string", "enum": [name]}
    return schema | {"required": ["type"]}


def _present(**keywords: Any) -> Values:
    return {keyword: value for keyword, value in keywords.items() if value is not None}
