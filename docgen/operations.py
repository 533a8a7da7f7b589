"""Firecrawl's operations: their fields, and their MCP tools."""

from collections.abc import Iterator, Mapping

from docgen.markdown import code, table
from proxy.firecrawl.catalogue import OPERATIONS
from proxy.firecrawl.fields import ATTRIBUTION, LARGEST, Field
from proxy.firecrawl.operation import Operation, Signature
from proxy.firecrawl.page_options import PAGE_OPTIONS

_HEADINGS = ("Field", "Takes", "Default", "Meaning")
_PAGE_OPTIONS = "[page options](#page-options)"


def overview() -> str:
    rows = (
        (
            f"[{code(each.name)}](#{each.name})" if each.fields else code(each.name),
            f"{', '.join(each.methods)} {code(each.apis['v2'].path)}",
            each.effect.fetches,
            "yes" if each.job else "",
        )
        for each in OPERATIONS
    )
    return table(("`operation`", "Firecrawl's path", "Fetches pages", "Starts a job"), rows)


def fields() -> str:
    return "\n\n".join(_section(each) for each in OPERATIONS if each.fields)


def page_options() -> str:
    return table(_HEADINGS, _rows(PAGE_OPTIONS, {}))


def tools() -> str:
    rows = (
        (code(name), code(each.name), _arguments(tool))
        for each in OPERATIONS
        for name, tool in each.tools().items()
    )
    return table(("Tool", "Operation", "Arguments"), rows)


def _section(operation: Operation) -> str:
    parts = [f"### {operation.name}", table(_HEADINGS, _rows(operation.fields, PAGE_OPTIONS))]
    if _has_page_options(operation.fields):
        parts.append(f"It also takes all the {_PAGE_OPTIONS}, at the top level.")
    if (v1 := operation.apis.get("v1")) and v1.fields is not operation.fields:
        parts.append(f"An upstream with `api: v1` takes only {code(*v1.fields)}.")
    return "\n\n".join(parts)


def _has_page_options(fields: Mapping[str, Field]) -> bool:
    return fields.keys() >= PAGE_OPTIONS.keys()


def _rows(
    fields: Mapping[str, Field], shared: Mapping[str, Field], prefix: str = ""
) -> Iterator[tuple[str, ...]]:
    """A row for each field and each key inside it. Fields in `shared` have a table of their own."""
    for name, field in fields.items():
        path = prefix + name
        if shared.get(name) is field:
            if not _has_page_options(fields):
                yield code(path), f"As in the {_PAGE_OPTIONS}", "", ""
        elif name not in ATTRIBUTION:
            yield code(path), _takes(field), _default(field), field.about
            yield from _rows(field.fields, shared, f"{path}.")
            if not shared:  # The options of a format are the same wherever it is taken.
                for choice, options in (field.options or {}).items():
                    yield from _rows(options, shared, f"{path}[{choice}].")


def _takes(field: Field) -> str:
    words = field.kind.noun
    if field.choices:
        words = f"one of {code(*field.choices)}"
    if _has_page_options(field.fields):
        words += f" of {_PAGE_OPTIONS}"
    elif field.fields and field.kind.type == "boolean":
        words += ", or an object"
    if field.min is not None:
        words += f" from {field.min:,}"
    if field.max not in (None, LARGEST):
        words += f" to {field.max:,}"
    if field.max_length:
        words += f" of up to {field.max_length:,} characters"
    if field.many:
        most = f" of up to {field.max_items}" if field.max_items else ""
        words = f"a list{most}, each {words}"
    if field.needs:
        words += f", only with {code(field.needs)}"
    return words[0].upper() + words[1:]


def _default(field: Field) -> str:
    if field.required:
        return "required"
    # Where Firecrawl has no bound, the field's default is the end of its range, as a stand-in.
    if field.default in (None, {}, LARGEST) or type(field.default) is float:
        return ""
    return code(*field.default) if field.many else code(field.default)


def _arguments(tool: Signature) -> str:
    own = tool.operation.fields
    if not own or not tool.fields.keys() >= own.keys():
        return code(*tool.fields)
    more = [name for name in tool.fields if name not in own]
    return "The operation's fields" + (f", and {code(*more)}" if more else "")
