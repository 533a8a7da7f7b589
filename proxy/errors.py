"""The two ways to say no: to a caller, and to the operator."""

import math
from collections.abc import Iterable
from difflib import get_close_matches

# Each code of a refusal, with its usual status and the cause that the manual gives.
CODES = {
    "INVALID_JSON": (
        400,
        "The body is empty, malformed, not UTF-8, not an object or nested too deep.",
    ),
    "FIELD_NOT_ALLOWED": (400, "The route or tool does not take this field."),
    "INVALID_VALUE": (400, "A value is missing, or breaks a rule or Firecrawl's own bounds."),
    "URL_NOT_ALLOWED": (400, "A URL, or the end of its redirects, is private or ruled out."),
    "TEXT_NOT_ALLOWED": (400, "A screen matched some text in the call."),
    "BAD_REQUEST": (
        400,
        "Malformed HTTP, a compressed body, CONNECT, or two different credentials.",
    ),
    "UNAUTHENTICATED": (401, "The call has no valid credential."),
    "BUDGET_EXHAUSTED": (402, "A budget has too few credits left for this call."),
    "FORBIDDEN": (403, "The caller has the wrong team or scope, or is a web page."),
    "NOT_FOUND": (404, "No route has this path, or the caller has no such job."),
    "METHOD_NOT_ALLOWED": (405, "The route takes only the methods that `Allow` lists."),
    "TOO_LARGE": (413, "The body, the URL (414) or the headers (431) pass a size limit."),
    "RATE_LIMITED": (429, "A rate, a limit on slots or jobs, or the caller's memory is full."),
    "CALLER_GONE": (499, "The caller left before the call was sent, so it cost nothing."),
    "INTERNAL_ERROR": (500, "The proxy has a fault. Its log has the traceback."),
    "UPSTREAM_ERROR": (502, "Firecrawl failed, or refused the call with a 4xx that is passed on."),
    "CREDENTIAL_MISSING": (503, "The upstream's key file is missing or unusable."),
    "UNAVAILABLE": (503, "The proxy is full or stopping, or a store, issuer or upstream is down."),
    "UPSTREAM_TIMEOUT": (504, "Firecrawl did not answer in time, or a job may have started."),
}
STATUSES = {code: status for code, (status, _) in CODES.items()}


class Refusal(Exception):
    """A call that ends without results.

    `rule` names what decided. It becomes a metric label, so it never holds a caller's text.
    `quote` may repeat the query or a URL, so only the caller sees it, and no audit line.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        rule: str,
        status: int | None = None,
        path: tuple[str, ...] = (),
        retry_after: float | None = None,
        headers: str = "",
        quote: str = "",
    ) -> None:
        self.code = code
        self.message = message
        self.rule = rule
        self.status = status or STATUSES[code]
        self.path = path
        self.headers = headers
        self.quote = quote
        self.retry_after = None if retry_after is None else whole_seconds(retry_after)
        if self.retry_after is not None:
            self.headers += f"Retry-After: {self.retry_after}\r\n"

    def __str__(self) -> str:
        return f"{self.message}: {self.quote}" if self.quote else self.message

    def details(self) -> object:
        """The `details` of a REST reply, or None for none."""
        return [{"path": self.path, "message": str(self)}]


class Failure(Exception):
    """Something that the operator must put right. Its text is all that they see."""


def whole_seconds(wait: float) -> int:
    return math.ceil(wait) if wait > 0 else 1


def shorten(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listing(names: Iterable[object], most: int = 30) -> str:
    words = [str(name) for name in names]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more if words else "none"


def closest(name: str, known: Iterable[str]) -> str | None:
    """What a misspelt name probably stands for."""
    spellings = {word.lower(): word for word in known}
    close = get_close_matches(shorten(name).lower(), spellings, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A remark to follow a misspelt name, or nothing."""
    return f" (did you mean {meant}?)" if (meant := closest(name, known)) else ""
