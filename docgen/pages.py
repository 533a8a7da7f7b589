"""Finds the generated parts of a page, and writes them anew."""

import re
from collections.abc import Callable
from pathlib import Path

from docgen import commands, operations, service, settings

PAGES = sorted((Path(__file__).parents[1] / "docs" / "reference").glob("*.md"))
GENERATED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)

_WRITERS: dict[str, Callable[..., str]] = {
    "settings": settings.keys,
    "operations": operations.overview,
    "fields": operations.fields,
    "page-options": operations.page_options,
    "tools": operations.tools,
    "commands": commands.commands,
    "presets": commands.presets,
    "errors": service.errors,
    "metrics": service.metrics,
    "sizes": service.sizes,
    "deadlines": service.deadlines,
}


def refreshed(text: str) -> str:
    def write(part: re.Match[str]) -> str:
        name, *arguments = part[2].split()
        return f"{part[1]}\n{_WRITERS[name](*arguments)}\n\n{part[3]}"

    return GENERATED.sub(write, text)
