"""A caller, and what a verified token says of one."""

from typing import final

from proxy.policy.auth import ANONYMOUS, user_holder


@final
class Caller:
    """Many calls share one instance, so it must never be changed."""

    __slots__ = ("has_users", "id", "own_key", "team", "user")

    def __init__(
        self,
        id: str,
        team: str | None = None,
        own_key: str | None = None,
        has_users: bool = False,
        user: str | None = None,
    ) -> None:
        self.id = id  # ENTRY/NAME, so that callers of two entries never meet
        self.team = team
        self.own_key = own_key  # their own Firecrawl key, sent in place of ours
        self.has_users = has_users  # it is a service, and may name the user of each call
        self.user = user

    def for_user(self, user: str) -> "Caller":
        return Caller(self.id, self.team, self.own_key, True, user)

    @property
    def entry(self) -> str:
        return self.id.partition("/")[0]

    @property
    def owner(self) -> str | None:
        """Who owns its profiles and tracked changes. None if it is known only by address."""
        if self.user is not None:
            return user_holder(self.id, self.user)
        return None if self.entry == ANONYMOUS else self.id

    def __repr__(self) -> str:
        return f"Caller({self.id!r})"


@final
class Token:
    __slots__ = ("audiences", "caller", "lacks_team", "may_be_refresh", "scopes", "until")

    def __init__(
        self,
        caller: Caller,
        *,
        audiences: frozenset[str],
        scopes: frozenset[str],
        lacks_team: bool,
        may_be_refresh: bool,
        until: float,
    ) -> None:
        self.caller = caller
        self.audiences = audiences
        self.scopes = scopes
        self.lacks_team = lacks_team
        self.may_be_refresh = may_be_refresh
        self.until = until  # when it must be verified again


class InvalidToken(Exception):
    """Its text completes "The token ..."."""


class IssuerError(Exception):
    """The issuer could not judge the token. Its text completes "The issuer ..."."""
