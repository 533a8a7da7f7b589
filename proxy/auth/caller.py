"""A caller, and what a verified token says of one."""

from msgspec import Struct


class Caller(Struct, gc=False, frozen=True):
    id: str  # ENTRY/NAME, so that callers of two entries never meet
    team: str | None = None
    own_key: str | None = None  # their own Firecrawl key, sent in place of ours

    def __repr__(self) -> str:
        return f"Caller({self.id!r})"


class Token(Struct, gc=False, frozen=True):
    caller: Caller
    audiences: frozenset[str]
    scopes: frozenset[str]
    lacks_team: bool
    until: float  # when it must be verified again


class InvalidToken(Exception):
    """Its text completes "The token ..."."""


class IssuerError(Exception):
    """No verdict could be had. Its text completes "The issuer ..."."""
