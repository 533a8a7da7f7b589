"""The headers of an upstream's reply. Few replies need any, so they are parsed only when asked."""

from types import SimpleNamespace
from typing import final

import httptools


@final
class ReplyHead:
    def __init__(self) -> None:
        self._unparsed: list[bytes] = []
        self._headers: dict[bytes, bytes] = {}
        self._parser: httptools.HttpResponseParser | None = None

    def feed(self, data: bytes) -> None:
        """Give it every read up to the one in which the body begins."""
        self._unparsed.append(data)

    def get(self, wanted: bytes) -> str:
        """The value of a header that is named in lower case, or "" if it has not come."""
        if self._unparsed:
            self._parse()
        for name, value in self._headers.items():
            if name.lower() == wanted:
                return value.decode("latin-1").strip()
        return ""

    def clear(self) -> None:
        self._unparsed.clear()
        if self._parser is not None:
            self._parser = None
            self._headers.clear()

    def _parse(self) -> None:
        if self._parser is None:
            headers = self._headers
            # The headers of an informational reply give way to those of the real one.
            calls = SimpleNamespace(on_message_begin=headers.clear, on_header=headers.__setitem__)
            self._parser = httptools.HttpResponseParser(calls)
        try:
            for data in self._unparsed:
                self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            pass  # The link's own parser meets the same fault, and reports it.
        self._unparsed.clear()
