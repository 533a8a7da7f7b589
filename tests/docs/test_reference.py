"""The reference must say all that the code does, and every link must lead somewhere."""

import re

import pytest

from docgen import pages
from proxy.firecrawl.catalogue import COMPANION_TOOLS, OPERATIONS
from proxy.policy.source import language
from proxy.policy.source.section import Section
from proxy.telemetry.entry import Entry
from tests.docs.pages import PAGES, name_of
from tests.support.programs import ROOT

REFERENCE = ROOT / "docs" / "reference"


@pytest.mark.parametrize("page", pages.PAGES, ids=name_of)
def test_the_generated_tables_are_up_to_date(page):
    assert page.read_text() == pages.refreshed(page.read_text()), "run `make docs`"


def test_a_stale_table_is_written_anew():
    fresh = pages.refreshed("Before\n<!-- generated: errors -->\nstale\n<!-- end -->\nAfter")
    assert "stale" not in fresh
    assert re.fullmatch(r"Before\n.*\| 402 \| `BUDGET_EXHAUSTED` \|.*\nAfter", fresh, re.DOTALL)


def test_every_key_of_a_policy_is_described():
    page = (REFERENCE / "settings.md").read_text()
    sections = [each for each in vars(language).values() if isinstance(each, type)]
    keys = {
        (field.alias or key, " ".join(str(field.description).split()))
        for section in sections
        if issubclass(section, Section)
        for key, field in section.model_fields.items()
        if key not in Section.model_fields
    }
    assert keys - set(re.findall(r"^\| `(\w+)` \|.*?\| (.*) \|$", page, re.MULTILINE)) == set()


def names_in(fields):
    for name, field in fields.items():
        yield from (name, *field.choices, *names_in(field.fields))
        for options in (field.options or {}).values():
            yield from options


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.name)
def test_every_field_and_choice_is_listed(operation):
    listed = re.findall(r"([\w-]+)`", (REFERENCE / "operations.md").read_text())
    assert {operation.name, *names_in(operation.fields)} - set(listed) == set()


_entry = Entry(0.0, "", "")
AUDIT_KEYS = [
    name
    for name in dir(_entry)
    if not (name.startswith("_") or name == "moment" or callable(getattr(_entry, name)))
]


@pytest.mark.parametrize(
    ("page", "names"), [("monitoring.md", AUDIT_KEYS), ("mcp.md", COMPANION_TOOLS)]
)
def test_tables_that_are_written_by_hand_are_whole(page, names):
    text = (REFERENCE / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall("^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [name for name in map(name_of, others) if f"({name})" not in readme.read_text()] == []
