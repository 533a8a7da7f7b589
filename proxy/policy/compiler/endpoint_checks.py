"""Whether what a policy asks of an endpoint fits its operation, and holds for every team."""

from collections.abc import Iterator
from dataclasses import dataclass

from proxy.errors import listing
from proxy.firecrawl.account import AccountOperation
from proxy.firecrawl.catalogue import OPERATIONS
from proxy.firecrawl.fetching import Fetching
from proxy.firecrawl.operation import Operation
from proxy.policy.model import Endpoint, Everyone, Rules
from proxy.policy.problems import Problems
from proxy.policy.rules.fields import FieldRules
from proxy.policy.rules.results.domains import DomainRule
from proxy.policy.rules.sendable import can_roam
from proxy.policy.source.language import EndpointSection, RulesSection


@dataclass
class EndpointChecks:
    endpoint: Endpoint
    sections: list[EndpointSection]  # the route's, and then the tool's if there is one
    everyone: Everyone
    problems: Problems

    def run(self) -> None:
        self._reply()
        self._apis()
        self._cache()
        self._page_content()
        self._pdf_pages()
        self._roams()
        self._budget()
        for team, rules in self.endpoint.teams.items():
            self._lifted(self.endpoint.base.fields, rules.fields, team)

    @property
    def _operation(self) -> Operation:
        return self.endpoint.operation

    @property
    def _own(self) -> EndpointSection:
        return self.sections[-1]

    @property
    def _own_layers(self) -> list[RulesSection]:
        """What an MCP route says may be meant for its other tools, so it is not among these."""
        return [self._own, *self._own.teams.values()]

    def _rules_of_each_team(self) -> Iterator[Rules]:
        """A team with no caller counts too, since a keys file can give it one."""
        endpoint = self.endpoint
        if endpoint.admits(None):
            yield endpoint.base
        teams = {*endpoint.teams, *endpoint.everywhere, *(endpoint.only_teams or ())}
        yield from map(endpoint.rules_for, filter(endpoint.admits, teams))

    def _reply(self) -> None:
        form = self._own.reply
        if form not in (None, *self._operation.shape.forms):
            others = listing(each.name for each in OPERATIONS if form in each.shape.forms)
            self.problems.error(self._own.at("reply"), f"reply: {form} is for {others}; remove it")

    def _apis(self) -> None:
        operation = self._operation
        for upstream in self.endpoint.upstreams:
            if upstream.api not in operation.apis:
                problem = f"{upstream.name} ({upstream.api}) cannot serve {operation.name}"
                advice = f"use an upstream with api: {listing(operation.apis)}"
                self.problems.error(self.sections[0].at("upstream"), f"{problem}; {advice}")

    def _cache(self) -> None:
        for layer in () if self._operation.effect.may_be_cached else self._own_layers:
            if layer.cache and layer.cache.ttl:
                message = f"a reply to {self._operation.name} cannot be used twice; remove cache"
                self.problems.error(layer.at("cache"), message)

    def _page_content(self) -> None:
        stated = (self.endpoint.base, *self.endpoint.teams.values())
        if self._operation.effect.fetches == "always" and not any(r.page_content for r in stated):
            message = f"{self._operation.name} makes Firecrawl fetch pages; add page_content: true"
            self.problems.error(self._own.at("page_content"), message)

    def _pdf_pages(self) -> None:
        older = [upstream.name for upstream in self.endpoint.upstreams if upstream.api == "v1"]
        for layer in self._own_layers:
            if layer.pdf_pages is not None and not isinstance(self._operation, Fetching):
                message = f"{self._operation.name} has no PDF to cap; remove pdf_pages"
                self.problems.error(layer.at("pdf_pages"), message)
            elif type(layer.pdf_pages) is int and older:
                message = f"pdf_pages does nothing at {listing(older)}, since v1 has no such cap"
                self.problems.warn(layer.at("pdf_pages"), message)

    def _roams(self) -> None:
        if self._operation.effect.fetches == "never" or not (advice := self._consent_to_roam()):
            return
        stated = {
            id(r.fields): r.fields for r in (self.endpoint.base, *self.endpoint.teams.values())
        }
        if not any(can_roam(self._operation, fields) for fields in stated.values()):
            return
        for rules in self._rules_of_each_team():
            if rules.results[DomainRule].is_set() and (
                way := can_roam(self._operation, rules.fields)
            ):
                problem = f"{way} can reach or deliver pages that the domain rules never see"
                self.problems.error(
                    self._own.at(), f"on {self.endpoint.label}, {problem}; {advice}"
                )

    def _consent_to_roam(self) -> str | None:
        """What the policy has yet to say. A route alone cannot waive a rule for everyone."""
        if self.everyone.roams or not self.everyone.rules.results[DomainRule].is_set():
            return None if self.endpoint.roams else "add roams: true to accept that"
        where = "under everyone too" if self.endpoint.roams else "both here and under everyone"
        return f"add roams: true {where} to accept that"

    def _budget(self) -> None:
        operation = self._operation
        needs_one = isinstance(operation, AccountOperation) and operation.needs_budget
        if needs_one and not any(map(self.endpoint.has_budget, self._rules_of_each_team())):
            advice = "name a limit with credits under its limits"
            self.problems.error(
                self._own.at(), f"{operation.name} has no budget to report; {advice}"
            )

    def _lifted(self, base: FieldRules, own: FieldRules, team: str) -> None:
        """A team's rule replaces the whole of the route's, which is easy to overlook."""
        for name, rule in own.items():
            replaced = base.get(name)
            if replaced is None or not replaced.action == rule.action == "allow":
                continue
            for constraint in replaced.constraints:
                for key in constraint.lifted_by(rule.constraints):
                    message = f"team {team} is not held to the {key} of {rule.name}"
                    cause = "since its own rule replaces the whole of the other"
                    advice = f"repeat {key} here"
                    if key == "deny_pattern":
                        advice += ", or move it to screens, which no team can lift"
                    self.problems.warn(rule.place, f"{message}, {cause}; {advice}")
            if replaced.keys and rule.keys:
                self._lifted(replaced.keys, rule.keys, team)
