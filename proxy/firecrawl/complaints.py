"""What Firecrawl says when it refuses a request."""

import re
from collections.abc import Iterator, Set
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from proxy import jsontext
from proxy.errors import Refusal, listing, shorten
from proxy.firecrawl.fields import Values
from proxy.firecrawl.page_prices import BLOCKED
from proxy.firecrawl.shapes.reply import UNREADABLE, objects

MAX_BODY = 1 << 20  # a script's error may repeat all that its caller could send
MAX_ISSUES = 10

_is_code = re.compile("[A-Z_]{1,64}").fullmatch  # it becomes a metric's label
_is_sites_code = re.compile(f"UNSUPPORTED_SITE|{BLOCKED}|SCRAPE_[A-Z_]{{1,57}}").fullmatch


class SiteFailure(Refusal):
    """Firecrawl works, but the site that it was asked for does not. Its words are passed on."""

    said_details: object = None

    def __str__(self) -> str:
        return self.quote or self.message

    def details(self) -> object:
        return self.said_details


def site_failure(status: int, body: bytes, secret: str, wait: float | None) -> SiteFailure | None:
    envelope = _envelope(body.replace(secret.encode(), b"[key]") if secret else body) or {}
    code, said = str(envelope.get("code")), envelope.get("error")
    if not (status == 408 or _is_sites_code(code)) or envelope.get("success") is True:
        return None
    failure = SiteFailure(
        code if code == BLOCKED or _is_code(code) else "UPSTREAM_ERROR",
        "Firecrawl could not get the page",
        rule="site",
        status=status,
        quote=said if type(said) is str else "",
        retry_after=wait,
    )
    failure.said_details = envelope.get("details")
    return failure


class Complaint(Refusal):
    """Firecrawl refused the request. What it says of each field is passed on."""

    issues: tuple[Values, ...] = ()

    def details(self) -> object:
        return self.issues or super().details()


def complaint(
    status: int, body: bytes, secret: str, rule: str, wait: float | None, omissible: Set[str]
) -> Complaint:
    """The refusal for any 4xx. `omissible` has the fields that `omit` could leave out."""

    def short(text: object) -> str:
        text = str(text).replace(secret, "[key]") if secret else str(text)
        return shorten(" ".join(text.split()), 300)

    issues = []
    if (envelope := _envelope(body)) is None:
        is_markup = body.lstrip().startswith((b"<", b"{"))
        parts: list[Any] = [] if is_markup else [body[:4096].decode(errors="replace")]
    else:
        parts = [envelope.get(key) for key in ("error", "detail", "title", "message")]
        issues = [*islice(_issues(envelope), MAX_ISSUES)]
        parts += [each.in_words() for each in issues[:3]]
    refusal = Complaint(
        "UPSTREAM_ERROR",
        f"The upstream answered {status}{_advice(issues, omissible)}",
        rule=rule,
        status=status,
        quote=short("; ".join(part for part in parts if type(part) is str)),
        retry_after=wait,
    )
    refusal.issues = tuple(
        {"path": [key if type(key) is int else short(key) for key in path], "message": short(said)}
        for path, said, _ in issues
        if path
    )
    return refusal


class _Issue(NamedTuple):
    path: list[Any]
    message: str
    is_unknown: bool  # the upstream has no such field

    def in_words(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message


def _issues(envelope: Values) -> Iterator[_Issue]:
    for each in objects(envelope.get("details")):
        path, keys, message = each.get("path"), each.get("keys"), each.get("message")
        if type(message) is not str:
            continue
        path = path[: jsontext.MAX_NESTING] if type(path) is list else []
        if each.get("code") == "unrecognized_keys" and type(keys) is list:
            yield from (_Issue([*path, str(key)], message, True) for key in keys)
        else:
            yield _Issue(path, message, False)


def _advice(issues: list[_Issue], omissible: Set[str]) -> str:
    """Advice for when the upstream does not know a field, as an older server may not.

    It goes into the audit line, so it names only fields that we know, and never a caller's text.
    """
    unknown = {".".join(map(str, each.path)) for each in issues if each.is_unknown}
    if names := sorted(unknown & omissible):
        return f" (it does not know {listing(names)}; add that to its omit in the policy)"
    return " (it does not know a field; have the policy drop that field)" if unknown else ""


def is_firecrawls(body: bytes) -> bool:
    """Whether an error came from Firecrawl itself, and not from a gateway in front of it."""
    return "error" in (_envelope(body) or {})


def _envelope(body: bytes) -> Values | None:
    try:
        return msgspec.json.decode(jsontext.mend(jsontext.as_utf8(body[:MAX_BODY])), type=Values)
    except UNREADABLE:
        return None
