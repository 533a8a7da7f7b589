"""The names that a policy defines, for the keys that refer to them."""

from collections.abc import Iterable
from typing import Any

from proxy.errors import listing, shorten, suggestion
from proxy.policy.auth import Auth
from proxy.policy.compiler.ambiguity import key_sharers
from proxy.policy.compiler.auth import compile_auth, read_keys
from proxy.policy.limits import Limit
from proxy.policy.model import Everyone, TeamRules, Upstream
from proxy.policy.problems import Place
from proxy.policy.source.context import Context
from proxy.policy.source.language import PolicySection
from proxy.policy.source.section import Section

MOST_HINTS = 50  # Each searches every known name, and a generated policy can misspell thousands.


class Names:
    everyone: Everyone  # set once the limits are known, before any route is compiled

    def __init__(self, root: PolicySection, context: Context) -> None:
        self.root = root
        self.context = context
        self.auth: dict[str, Auth] = {}
        self.limits: dict[str, Limit] = {}
        self.upstreams: dict[str, Upstream] = {}
        self.everywhere: dict[str, TeamRules] = {}
        self.used: set[tuple[str, str]] = set()
        self.teams: dict[str, Place] = {}  # that callers can have, and where each is first named
        self.key_holders: set[str] = set()
        self._hints: dict[tuple[str, str], str] = {}
        for entry, section in root.auth.items():
            keys = read_keys(section, context)
            self.auth[entry] = compile_auth(entry, section, keys, context)
            for name, key in keys.items():
                self.key_holders.add(f"{entry}/{name}")
                if key.team and key.team not in self.teams:
                    self.teams[key.team] = key.at("team")
            for team in section.teams:
                self.teams.setdefault(team, section.at("teams", team))
        self.key_sharers = key_sharers(self.auth.values())

    def find(self, table: str, name: str, place: Place) -> Any:
        """The entry of `auth`, `limits` or `upstreams` with this name, or None."""
        entries = getattr(self, table)
        self.used.add((table, name))
        if name not in entries and table not in self.root.unread:
            known = [*entries, "none"] if table == "auth" else [*entries]
            advice = f"use {listing(known)}" if entries else "define it there"
            message = (
                f"{shorten(name)} is not in the top-level {table}{self._hint(table, name, known)}"
            )
            self.context.error(place, f"{message}; {advice}")
        return entries.get(name)

    def find_all(self, table: str, section: Section, key: str, names: Iterable[str]) -> Any:
        found = (self.find(table, name, section.at(key, name)) for name in dict.fromkeys(names))
        return tuple(filter(None, found))

    def check_team(self, team: str, place: Place) -> None:
        if team not in self.teams:
            hint = self._hint("teams", team, self.teams)
            message = f"no key or OAuth entry names the team {team}{hint}, so nobody is in it"
            self.context.warn(place, message)

    def _hint(self, table: str, name: str, known: Iterable[str]) -> str:
        if (table, name) not in self._hints and len(self._hints) < MOST_HINTS:
            self._hints[table, name] = suggestion(name, known)
        return self._hints.get((table, name), "")
