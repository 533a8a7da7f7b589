"""How two policies differ over a call that both admit."""

from proxy.domains import host_of
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.shapes.shape import Results, Shape
from proxy.jsontext import Text, as_str
from proxy.policy.model import Rules
from proxy.policy.rules.fields import FieldRules
from proxy.policy.rules.results.domains import DomainRule
from proxy.policy.rules.results.max_chars import MaxChars
from proxy.urls import is_private

HitPosition = tuple[str, int]  # a hit's group, and its position there


def field_changes(live: Values, shadow: Values, rules: FieldRules, changes: Changes) -> Changes:
    """What the shadow does with each field that differs, given its `rules` and `changes`."""
    found: Changes = {}
    for name in sorted(live.keys() | shadow.keys()):
        before, after, rule = live.get(name), shadow.get(name), rules.get(name)
        if before == after:
            continue
        if rule and rule.keys and type(before) is type(after) is dict:
            found |= field_changes(before, after, rule.keys, changes)
        elif how := changes.get(rules.prefix + name):
            found[rules.prefix + name] = how
        elif after is None:
            found[rules.prefix + name] = "omitted"
        elif rule and after is rule.fallback:
            found[rules.prefix + name] = "set" if rule.action == "set" else "default"
        else:
            found[rules.prefix + name] = "forwarded"
    return found


def removed_from(results: Results) -> set[HitPosition]:
    return {
        (group, position)
        for group, kept in results.kept.items()
        for position in set(range(len(results.reply.groups[group]))).difference(kept)
    }


def rule_against(place: HitPosition, results: Results, rules: Rules) -> str:
    """The rule that removed a hit. Sifting does not keep that, so it is worked out here."""
    hit = results.reply.groups[place[0]][place[1]]
    hosts = [host_of(url) for url in (hit.url, hit.metadata and hit.metadata.url) if url]
    for host in hosts:
        if key := rules.results[DomainRule].rules_out(host):
            return f"results.{key}"
    if results.is_cut_short:
        return "results.max"
    return "private_hosts" if any(map(is_private, hosts)) else "results"


def text_change(live: Results, shadow: Results, shape: Shape) -> str | None:
    """Whether the shadow would return the text of some page shorter, or else longer."""
    one, other, signs = live.rewrite or as_str, shadow.rewrite or as_str, set()

    def measure(text: Text) -> Text:
        signs.add(len(as_str(other(text))) - len(as_str(one(text))))
        return text

    shape.rewrite(live.reply.envelope(opens_hits=True), live.reply, measure)
    return "cut" if min(signs, default=0) < 0 else "longer" if any(signs) else None


def cut_alike(live: Rules, shadow: Rules) -> bool:
    return live.results[MaxChars] == shadow.results[MaxChars]
