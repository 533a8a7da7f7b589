"""Whether a call may ask for a URL. A refusal names the host to its caller alone."""

from typing import Any

import ada_url

from proxy.domains import host_of, is_plain
from proxy.errors import Refusal
from proxy.firecrawl.fields import Changes, Field, Values
from proxy.firecrawl.kinds import OBJECT, URL, as_list
from proxy.policy.rules.fields import FieldRule, FieldRules
from proxy.policy.rules.results.domains import DomainRule
from proxy.urls import WEB, is_private


class UrlRules:
    def __init__(self, fields: FieldRules, domains: DomainRule, private_hosts: bool) -> None:
        self._domains = domains
        self._private_hosts = private_hosts
        # The fields that say where Firecrawl goes. Most searches have none, and skip these rules.
        self.fields = [
            (name, rule)
            for name, rule in fields.items()
            if rule.sends
            and (
                _names_url(rule.field) or (rule.field.binds == "allow_domains" and domains.is_set())
            )
        ]

    def check(self, values: Values, changes: Changes) -> None:
        for name, rule in self.fields:
            if name not in values:
                continue
            if rule.field.kind is OBJECT:
                self._check_receiver(name, values[name])
            elif rule.field.kind is not URL:
                self._check_domains(rule, values[name])
            elif rule.field.many:
                values[name] = self._passing(rule, values[name], changes)
            elif refusal := self.refusal(values[name], name, (name,)):
                raise refusal

    def dropped(self, arguments: Values, values: Values) -> list[Any]:
        """The URLs of a list that `otherwise: drop` left out, as their caller wrote them."""
        found = []
        for name, rule in self.fields:
            if rule.field.kind is URL and rule.field.many and rule.otherwise == "drop":
                sent, given = set(values.get(name, ())), arguments.get(name) or []
                found += [url for url in as_list(given) if URL.read(url) not in sent]
        return found

    def refusal(
        self, url: str, subject: str, path: tuple[str, ...] = (), is_page: bool = True
    ) -> Refusal | None:
        """The refusal for a URL in canonical form, or None if it is allowed."""
        host = host_of(url)
        parts = None if is_plain(url) else ada_url.URL(url)
        if parts is not None and parts.protocol not in WEB:
            problem, rule, host = "has a scheme other than http and https", "urls", ""
        elif parts is not None and (parts.username or parts.password):
            problem, rule, host = "holds a user name or a password", "urls", ""
        elif not self._private_hosts and is_private(host):
            problem, rule = "is on a private host", "private_hosts"
        elif is_page and (key := self._domains.rules_out(host)):
            problem, rule = "is on a host that the policy rules out", f"results.{key}"
        else:
            return None
        return Refusal("URL_NOT_ALLOWED", f"{subject} {problem}", rule=rule, path=path, quote=host)

    def withholding(self, url: str) -> Refusal:
        """The refusal of a page that redirected to a forbidden URL. It does not name that URL."""
        subject = "The page is withheld: the address at which its fetch ended"
        refusal = self.refusal(url, subject) if ada_url.check_url(url) else None
        if refusal is None:
            return Refusal("URL_NOT_ALLOWED", f"{subject} cannot be read", rule="urls")
        refusal.quote = ""
        return refusal

    def _passing(self, rule: FieldRule, urls: list[str], changes: Changes) -> list[str]:
        refusals = {url: self.refusal(url, rule.name, (rule.name,)) for url in urls}
        passing = [url for url, refusal in refusals.items() if refusal is None]
        if first := next(filter(None, refusals.values()), None):
            if rule.otherwise != "drop" or not passing:
                raise first
            changes[rule.name] = "dropped"
        return passing

    def _check_receiver(self, name: str, receiver: Values) -> None:
        """A webhook is no page, so domain rules do not judge it. That is why it needs `roams`."""
        if "url" in receiver and (
            refusal := self.refusal(receiver["url"], name, (name,), is_page=False)
        ):
            raise refusal

    def _check_domains(self, rule: FieldRule, domains: list[str]) -> None:
        """Refuse a search of only ruled-out domains, which would be billed and lose every hit."""
        keys = [self._domains.rules_out_all_under(domain) for domain in domains]
        if all(keys):
            message = f"The policy rules out every domain of {rule.name}"
            raise Refusal("URL_NOT_ALLOWED", message, rule=f"results.{keys[0]}", path=(rule.name,))


def _names_url(field: Field) -> bool:
    return any(each.kind is URL for each in (field, *field.fields.values()))
