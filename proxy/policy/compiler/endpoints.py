"""Compiling an endpoint: the rules of its route, its tool and each team, laid over each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from proxy.errors import closest
from proxy.firecrawl.fields import CLIENT_EXTRAS, HOST_EXTRAS
from proxy.firecrawl.operation import Signature
from proxy.policy.compiler.endpoint_checks import EndpointChecks
from proxy.policy.compiler.fields import FieldCompiler, widest
from proxy.policy.compiler.names import Names
from proxy.policy.compiler.screens import compile_screens
from proxy.policy.compiler.upstream_fit import fit
from proxy.policy.model import Caching, Endpoint, Everyone, Rules, TeamRules, Upstream
from proxy.policy.rules.fields import FieldRule, FieldRules
from proxy.policy.rules.results.catalogue import RESULT_RULES
from proxy.policy.rules.results.public_hosts import remove_private, remove_redirects_to_private
from proxy.policy.rules.results.rules import ResultRules
from proxy.policy.source.language import EndpointSection, EveryoneSection, RulesSection, TeamSection

_UNSET = ResultRules(kind.compile({}, lambda key, message: None) for kind in RESULT_RULES)
_NO_RULES = TeamRules(_UNSET, (), None)


def compile_team_rules(section: TeamSection, names: Names) -> TeamRules:
    limits = names.find_all("limits", section, "limits", section.limits)
    screens = compile_screens(section, names.context)
    if (results := section.results) is None:
        return TeamRules(_UNSET, limits, screens) if limits or screens else _NO_RULES

    def warn(key: str, message: str) -> None:
        names.context.warn(results.at(key), message)

    rules = (kind.compile(results.stated(kind.settings), warn) for kind in RESULT_RULES)
    return TeamRules(ResultRules(rules), limits, screens)


def compile_everyone(section: EveryoneSection | None, names: Names) -> Everyone:
    if section is None:
        return Everyone(_NO_RULES, roams=False)
    return Everyone(compile_team_rules(section, names), section.roams)


@dataclass(kw_only=True)
class EndpointCompiler:
    names: Names
    path: str
    tool: str | None
    sections: list[EndpointSection]  # the route's, and then the tool's if there is one
    signature: Signature
    upstreams: tuple[Upstream, ...]

    def compile(
        self, description: str | None = None, only_auth: frozenset[str] | None = None
    ) -> Endpoint:
        sections, own = self.sections, self.sections[-1]
        self._check_teams()
        base = self._rules([*sections])
        teams = {
            team: self._rules([*sections, *(s.teams[team] for s in sections if team in s.teams)])
            for section in sections
            for team in section.teams
        }
        gates = [frozenset(each.only_teams) for each in sections if each.only_teams is not None]
        sources = [(each.url, each.api, sorted(each.omit)) for each in self.upstreams]
        endpoint = Endpoint(
            path=self.path,
            tool=self.tool,
            place=own.at(),
            signature=self.signature,
            operation=self.signature.operation,
            upstreams=self.upstreams,
            reply=own.reply or self.signature.reply,
            description=description or self.signature.about,
            only_teams=frozenset.intersection(*gates) if gates else None,
            only_auth=only_auth,
            roams=bool(_last("roams", sections)),
            source=repr((self.path, self.tool, self.signature.operation.name, sources)),
            base=base,
            teams=teams,
            everywhere=self.names.everywhere,
        )
        EndpointChecks(endpoint, sections, self.names.everyone, self.names.context).run()
        return endpoint

    def _rules(self, layers: list[RulesSection]) -> Rules:
        """The last layer that gives a setting or a field decides it. The rest adds up."""
        effect = self.signature.operation.effect
        # A misspelt page_content has been reported, and should not be reported again as missing.
        is_misspelt = any("page_content" in layer.unread for layer in layers)
        page_content = bool(_last("page_content", layers)) or is_misspelt
        cache = _last("cache", layers) if effect.may_be_cached else None
        private_hosts = bool(_last("private_hosts", self.sections))
        guard = remove_private if effect.fetches == "always" else remove_redirects_to_private
        rules = Rules(
            fields=self._fields(layers, page_content),
            page_content=page_content,
            pdf_pages=_last("pdf_pages", layers),
            private_hosts=private_hosts,
            results=ResultRules(_UNSET.each, guard if page_content and not private_hosts else None),
            limits=(),
            screens=None,
            cache=Caching(cache.ttl, cache.shared) if cache and cache.ttl else None,
        )
        added = [
            self.names.everyone.rules,
            *(compile_team_rules(each, self.names) for each in layers),
        ]
        return reduce(Rules.plus, (each for each in added if each is not _NO_RULES), rules)

    def _fields(self, layers: list[RulesSection], page_content: bool) -> FieldRules:
        """Routes that share their fields through an anchor share the compiled rules too."""
        stated = [id(layer.fields) for layer in layers if layer.fields is not None]
        key = (*stated, self.signature, page_content, self.tool is None, self.upstreams)
        memo = self.names.context.memo
        if key not in memo:
            memo[key] = self._compile_fields(layers, page_content)
        fields: FieldRules = memo[key]
        return fields

    def _compile_fields(self, layers: list[RulesSection], page_content: bool) -> FieldRules:
        context, own, known = self.names.context, self.sections[-1], self.signature.fields
        sections = {name: rule for layer in layers for name, rule in (layer.fields or {}).items()}
        # An operation that always fetches pages is refused as a whole, not field by field.
        may_fetch = page_content or self.signature.operation.effect.fetches == "always"
        compiler = FieldCompiler(context, is_rest=self.tool is None, page_content=may_fetch)
        forgives = self.signature.operation.forgives_defaults
        fields = compiler.fields(sections, known, own.at(), forgives_defaults=forgives)
        rules = dict(fields.by_name)
        if self.tool is None and "id" in known:  # it comes from the path
            rules.setdefault("id", replace(widest("id", known["id"]), place=own.at()))
        if own.fields is not None:
            self._check_required(rules)
        for upstream in self.upstreams:
            if upstream.api in self.signature.operation.apis:
                fit(rules, self.signature, upstream, context)
        extras = CLIENT_EXTRAS if self.tool is None else HOST_EXTRAS
        return FieldRules.of("", known, rules, extras, fields.forgiven)

    def _check_teams(self) -> None:
        for section in self.sections:
            for key in ("teams", "only_teams"):
                for team in getattr(section, key) or ():
                    self.names.check_team(team, section.at(key, team))

    def _check_required(self, rules: dict[str, FieldRule]) -> None:
        known = self.signature.fields
        misspelt = {closest(name, known) for name in rules if name not in known}
        for name, field in known.items():
            is_sent = name in rules and rules[name].sends
            if field.required and not is_sent and (name in rules or name not in misspelt):
                place = rules[name].place if name in rules else self.sections[-1].at("fields")
                self.names.context.error(
                    place, f"no call can work without {name}; allow it in fields"
                )


def _last(key: str, layers: Sequence[RulesSection]) -> Any:
    stated = (getattr(layer, key) for layer in reversed(layers))
    return next((value for value in stated if value is not None), None)
