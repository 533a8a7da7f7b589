"""What the manual shows must be what happens."""

import re
from contextlib import closing

import pytest

from tests.docs.pages import PAGES, Block, blocks, name_of
from tests.docs.reader import Reader
from tests.support.programs import ROOT

WITH_COMMANDS = [page for page in PAGES if "```console" in page.read_text()]
GUIDES = [page for page in PAGES if page.parent.name == "guides"]
POLICIES = [
    pytest.param(block.text, id=f"{name_of(page)}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page))
    if re.search("^version: 1$", block.text, re.MULTILINE)
]
SHIPPED = [*ROOT.glob("policies/*.yaml"), *ROOT.glob("deploy/**/policy.yaml")]


@pytest.fixture
def reader(tmp_path):
    with closing(Reader(tmp_path)) as reader:
        yield reader


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=name_of)
def test_a_pages_commands_print_what_it_shows(page, reader):
    if "#start-the-mock)" in page.read_text():
        reader.run("firescreen mock &", "…serving on…")
    for block in blocks(page):
        reader.follow(block)


def test_a_page_that_shows_something_else_fails(reader):
    reader.follow(Block("text", "# notes.txt\none\n"))
    reader.follow(Block("console", "$ cat notes.txt\n…\none\n"))
    with pytest.raises(AssertionError, match="but the page shows"):
        reader.follow(Block("console", "$ cat notes.txt\n…\ntwo\n"))


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_a_guide_opens_with_an_example_that_is_run(page):
    assert "```console" in page.read_text().partition("\n## ")[0]


@pytest.mark.parametrize("text", POLICIES)
def test_every_policy_that_is_shown_loads(text, load_text, tmp_path):
    (tmp_path / "blocklist.txt").write_text("malware.example")
    (tmp_path / "keys.yaml").write_text("bot: {secret: try-me}")
    assert load_text(text).routes


@pytest.mark.parametrize(
    "text", [*POLICIES, *(pytest.param(path.read_text(), id=path.stem) for path in SHIPPED)]
)
def test_no_policy_of_ours_lets_a_caller_override_threat_protection(text):
    assert set(re.findall(r"threatProtection(: \w+)?", text)) <= {": deny", ": drop"}
