"""The keys of a policy file."""

from pydantic.fields import FieldInfo

from docgen.markdown import code, table
from proxy.policy.source import language, scalars
from proxy.policy.source.section import Section
from proxy.policy.units import spell_duration


def keys(name: str, shown_elsewhere: str = "") -> str:
    """The keys of a section, less those that it inherits from the section `shown_elsewhere`."""
    section: type[Section] = getattr(language, f"{name}Section")
    inherited = getattr(language, f"{shown_elsewhere}Section").model_fields
    rows = [
        (
            code(field.alias or key),
            "required" if key in section.REQUIRED else _default(field),
            _meaning(key, field),
        )
        for key, field in section.model_fields.items()
        if key not in inherited
    ]
    rows.sort(key=lambda row: row[1] != "required")
    return table(("Key", "Default", "Meaning"), rows)


def _default(field: FieldInfo) -> str:
    """A default is held as it is parsed, so some kinds must be spelt out again."""
    value = field.default
    if not value and value is not False:
        return ""
    if _is(field, scalars.Duration):
        return code(spell_duration(value))
    if _is(field, scalars.Memory):
        return code(f"{value >> 20}MiB")
    return code(*value) if type(value) is tuple else code(value)


def _is(field: FieldInfo, kind: object) -> bool:
    return field.metadata == [*getattr(kind, "__metadata__", ())]


def _meaning(key: str, field: FieldInfo) -> str:
    if not field.description:
        raise ValueError(f"the policy key {key} has no description; give it a docstring")
    return field.description
