"""The tools of Firecrawl's MCP search surface, as views of the five operations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from proxy.firecrawl.catalogue import (
    DEVELOPER_SEARCH,
    PAPER,
    PAPERS,
    RELATED_PAPERS,
    SEARCH,
    Field,
    Operation,
    Values,
)


@dataclass(frozen=True, eq=False)
class Signature:
    """The names that a caller uses for an operation's fields, and the method that carries them."""

    operation: Operation
    fields: Mapping[str, Field]
    method: str
    about: str
    translate: Callable[[Values], Values] | None = None  # to the operation's own names


def _plain(operation: Operation) -> Signature:
    return Signature(operation, operation.fields, operation.accepts[0], operation.about)


def _paper(values: Values) -> Values:
    names = {"paperId": "id", "question": "query"}
    return {names.get(name, name): value for name, value in values.items()}


def _seeds(values: Values) -> Values:
    first, *others = values.pop("seed_ids")
    return values | {"id": first} | ({"anchor": others} if others else {})


PLAIN = {
    operation: _plain(operation)
    for operation in (SEARCH, DEVELOPER_SEARCH, PAPERS, PAPER, RELATED_PAPERS)
}

_ID = PAPER.fields["id"]
_SEED_IDS = replace(_ID, about="Ids of the papers to start from.", many=True, max_items=10)

BUILT_IN = {
    "firecrawl_search": PLAIN[SEARCH],
    "firecrawl_developer_search": replace(PLAIN[DEVELOPER_SEARCH], method="GET"),
    "firecrawl_research_search_papers": PLAIN[PAPERS],
    "firecrawl_research_inspect_paper": Signature(
        PAPER,
        {"paperId": _ID},
        "GET",
        "Get one paper's title, authors, dates and whole abstract. Use it to check a citation.",
        _paper,
    ),
    "firecrawl_research_related_papers": Signature(
        RELATED_PAPERS,
        {"seed_ids": _SEED_IDS}
        | {name: RELATED_PAPERS.fields[name] for name in ("intent", "mode", "k", "rerank")},
        "GET",
        RELATED_PAPERS.about,
        _seeds,
    ),
    "firecrawl_research_read_paper": Signature(
        PAPER,
        {
            "paperId": _ID,
            "question": replace(PAPER.fields["query"], required=True),
            "k": PAPER.fields["k"],
        },
        "GET",
        "Get the passages of one paper that answer a question. Use it when an abstract is not"
        " enough.",
        _paper,
    ),
}

DEPRECATED = "firecrawl_research_search_github"
REPLACEMENT = "firecrawl_developer_search"
