"""The pages of the manual, and the blocks of code in them."""

import re
from typing import NamedTuple

from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [Block(*each) for each in found]


def name_of(page):
    return str(page.relative_to(ROOT))
