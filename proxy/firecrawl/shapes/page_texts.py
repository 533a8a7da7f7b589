"""Finding the texts of a fetched page."""

from typing import Any, Final

from proxy import jsontext
from proxy.firecrawl.fields import Values, words
from proxy.firecrawl.shapes.shape import Rewrite

# These name or locate something, and would be useless if they were cut. Everything else counts as
# the page's text, so that a format which is new to us does not escape a rule.
_LABELS: Final = frozenset(
    words(
        "url title description snippet date publishedAt category imageUrl metadata warning"
        " links images screenshot audio video id paperId primaryId ids authors"
        " actions.screenshots actions.pdfs actions.scrapes.url actions.javascriptReturns.type"
        " changeTracking.previousScrapeAt changeTracking.changeStatus changeTracking.visibility"
    )
)


def rewrite_page(page: Values, rewrite: Rewrite) -> None:
    """It does not recurse, since a page's scripts decide how deep some of its values are."""
    pending: list[tuple[Any, str]] = [(page, "")]
    while pending:
        holder, path = pending.pop()
        is_list = type(holder) is list
        for key, value in enumerate(holder) if is_list else holder.items():
            inner = path if is_list else f"{path}.{key}" if path else str(key)
            if inner in _LABELS:
                continue
            if jsontext.is_text(value):
                holder[key] = rewrite(value)
            elif type(value) is list or type(value) is dict:
                pending.append((value, inner))
