"""How two sets of limits differ."""

from collections.abc import Iterator

from proxy.policy.alerts import Alerting
from proxy.policy.difference import Difference
from proxy.policy.limits import Limit
from proxy.policy.units import PERIODS, Figure, spell_duration

_SECONDS = PERIODS | {"month": 31 * PERIODS["day"]}


def limit_differences(
    old: tuple[Limit, ...], new: tuple[Limit, ...], team: str | None, every_team: bool = False
) -> Iterator[Difference]:
    before, after = ({limit.name: limit for limit in limits} for limits in (old, new))
    for name, limit in (before | after).items():
        words = limit.describe(limit.figure_for(team))
        if name not in before or name not in after:
            verb = "added" if name in after else "removed"
            yield name in before, f"limit {name} ({words}) is {verb}"
            continue
        was = before[name]
        if (type(was), was.per) != (type(limit), limit.per):
            was_words = was.describe(was.figure_for(team))
            yield not _is_pooled(was, limit), f"limit {name}: {was_words} → {words}"
        else:
            yield from _figure(f"limit {name}", was.figure_for(team), limit.figure_for(team))
            has_holders = every_team or limit.per != "team"
            for holder in {**was.overrides, **limit.overrides} if has_holders else ():
                figures = (each.overrides.get(holder, each.figure) for each in (was, limit))
                yield from _figure(f"limit {name} for {holder}", *figures)
        yield from _top_ups(was, limit, team, every_team)
        if was.wait != limit.wait:
            waits = f"{spell_duration(was.wait)} → {spell_duration(limit.wait)}"
            yield limit.wait > was.wait, f"limit {name}: wait {waits}"
        if was.resets_on != limit.resets_on:
            yield True, f"limit {name}: resets_on {was.resets_on} → {limit.resets_on}"


def alert_differences(old: Alerting | None, new: Alerting | None) -> Iterator[Difference]:
    """Fewer warnings count as a widening, and so does another receiver of callers' names."""
    if old and new:
        if old.url != new.url:
            yield True, "alerts: url changed"
        if old.at != new.at:
            yield not set(old.at) <= set(new.at), f"alerts: {old} → {new}"
    elif old or new:
        yield bool(old), f"alerts ({old or new}) are {'removed' if old else 'added'}"


def _top_ups(old: Limit, new: Limit, team: str | None, every_team: bool) -> Iterator[Difference]:
    """A top-up that has expired is the same as none."""
    before, after = old.top_ups_now(), new.top_ups_now()
    for holder in before | after:
        was, now = before.get(holder), after.get(holder)
        if was != now and (every_team or new.per != "team" or holder == team):
            widens = now is not None and (
                was is None or now.credits > was.credits or now.expires > was.expires
            )
            yield (
                widens,
                f"limit {new.name}: top-up for {holder}: {was or 'none'} → {now or 'none'}",
            )


def _is_pooled(old: Limit, new: Limit) -> bool:
    """Whether everyone now shares no more than each used to have."""
    figures = (old.figure, *old.overrides.values())
    is_shared = type(old) is type(new) and new.per == "all"
    return is_shared and not any(_is_looser(figure, new.figure) for figure in figures)


def _figure(subject: str, old: Figure, new: Figure) -> Iterator[Difference]:
    if old != new:
        yield _is_looser(old, new), f"{subject}: {old} → {new}"


def _is_looser(old: Figure, new: Figure) -> bool:
    """Whether more than the old amount now fits into the old period."""
    periods = max(1, _SECONDS[old.period or "second"] // _SECONDS[new.period or "second"])
    return new.amount * periods > old.amount
