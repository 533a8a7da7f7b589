"""One list of hits, on its way through the result rules."""

from typing import final

from proxy.domains import tails_of
from proxy.firecrawl.shapes.decoded import Hit


@final
class Group:
    __slots__ = ("_tails", "gone", "hits", "is_cut_short", "name", "redirects", "urls")

    def __init__(self, name: str, hits: list[Hit]) -> None:
        self.name = name
        self.hits = hits
        self.urls: list[str] = [hit.url for hit in hits]
        self.redirects: dict[int, str] = {}  # by position, where the fetch of a hit's page ended
        for position, hit in enumerate(hits):
            if (page := hit.metadata) is not None and (end := page.url) and end != hit.url:
                self.redirects[position] = end
        self._tails: list[str] | None = None
        self.gone: set[int] = set()  # the positions of the hits that are removed
        self.is_cut_short = False

    def tails(self) -> list[str]:
        """The last two labels of each URL's host."""
        if self._tails is None:
            self._tails = tails_of(self.urls)
        return self._tails

    def left(self) -> list[int]:
        """The positions of the hits that no rule has removed so far."""
        return [position for position in range(len(self.hits)) if position not in self.gone]
