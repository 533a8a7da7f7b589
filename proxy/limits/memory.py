"""Rates and slots, counted in this process."""

from collections import Counter, OrderedDict, defaultdict
from time import monotonic
from typing import Final, final

from proxy.limits.claim import Claim, CounterId
from proxy.policy.auth import USERS, caller_of
from proxy.policy.limits import Rate
from proxy.policy.units import PERIODS

STEPS: Final = 60
MAX_HOLDERS: Final = 100_000  # for each rate and auth entry, and for the users of each service


@final
class _Step:
    """The calls of a sixtieth of a period. They leave the window one period after it closes."""

    __slots__ = ("calls", "closes")

    def __init__(self, closes: float) -> None:
        self.closes = closes
        self.calls = 0


@final
class _Window:
    __slots__ = ("calls", "steps")

    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.calls = 0


@final
class _Windows:
    """The windows of one limit, least recently active first."""

    def __init__(self) -> None:
        self.windows: OrderedDict[str, _Window] = OrderedDict()
        self.cohorts: Counter[str] = Counter()

    def add(self, holder: str, idle_before: float) -> _Window | None:
        """A new window, or None if the holder's auth entry has too many active ones.

        Only idle windows are dropped to make room, since dropping another would reset its count.
        Each entry has its own bound, so that a flood through one does not lock out the others.
        """
        cohort, removed = _cohort(holder), 0
        while self.windows and (removed < 4 or self.cohorts[cohort] >= MAX_HOLDERS):
            oldest = next(iter(self.windows))
            if self.windows[oldest].steps[-1].closes > idle_before:
                break
            self.remove(oldest)
            removed += 1
        if self.cohorts[cohort] >= MAX_HOLDERS:
            return None
        self.cohorts[cohort] += 1
        window = self.windows[holder] = _Window()
        return window

    def remove(self, holder: str) -> None:
        del self.windows[holder]
        self.cohorts[_cohort(holder)] -= 1


def _cohort(holder: str) -> str:
    """The holders that share one `MAX_HOLDERS`: those of an auth entry, or a service's users."""
    return caller_of(holder) if holder.startswith(USERS) else holder.partition("/")[0]


class Memory:
    def __init__(self) -> None:
        self._rates: dict[str, _Windows] = defaultdict(_Windows)
        self._slots: dict[CounterId, int] = {}

    def take(self, claims: list[Claim]) -> bool:
        """Take all, or none."""
        fits = True
        for claim in claims:
            limit = claim.limit
            if isinstance(limit, Rate):
                self._take_call(claim, limit)
            else:
                self._take_slot(claim)
            if claim.is_full:
                fits = False
        if not fits:
            self.give_back(claims)
        return fits

    def give_back(self, claims: list[Claim]) -> None:
        for claim in claims:
            if claim.receipt is None:
                continue
            if type(claim.limit) is Rate:
                window, step = claim.receipt
                claim.receipt, claim.left = None, claim.left + 1
                if step.calls:  # a step that has left the window has nothing to give back
                    step.calls -= 1
                    window.calls -= 1
                    rate = self._rates[claim.limit.name]
                    if not window.calls and rate.windows.get(claim.holder) is window:
                        rate.remove(claim.holder)
            else:
                self.release(claim)

    def read(self, claim: Claim) -> None:
        """Fill in how the counter stands, and leave it as it was."""
        if type(claim.limit) is Rate:
            self.take([claim])
            self.give_back([claim])
        else:
            claim.left = claim.figure.amount - self._slots.get(claim.counter, 0)
            claim.is_full = claim.left < 1

    def release(self, claim: Claim) -> None:
        counter, claim.receipt = claim.receipt, None
        if rest := self._slots.pop(counter) - 1:
            self._slots[counter] = rest

    def _take_slot(self, claim: Claim) -> None:
        counter = claim.counter
        used = self._slots.get(counter, 0)
        if used >= claim.figure.amount:
            claim.is_full = True
        else:
            self._slots[counter] = used + 1
            claim.receipt = counter

    def _take_call(self, claim: Claim, limit: Rate) -> None:
        name, holder = claim.counter
        now, rate = monotonic(), self._rates[name]
        amount, period = claim.figure.amount, float(PERIODS[claim.figure.period or ""])
        window = rate.windows.get(holder)
        if window is None and amount:
            window = rate.add(holder, now - limit.longest)
        if window is None or not amount:
            claim.is_full, claim.reset = True, period
            return
        steps, closes = window.steps, now + period / STEPS
        if steps and steps[-1].closes > closes:  # a reload has shortened the period
            steps[-1].closes = now
        while steps and steps[0].closes + period <= now:
            window.calls -= steps[0].calls
            steps.pop(0).calls = 0
        if window.calls >= amount:
            claim.is_full, claim.reset = True, _frees_at(window, amount) + period - now
            return
        if not steps or steps[-1].closes < now:
            steps.append(_Step(closes))
            rate.windows.move_to_end(holder)
        step = steps[-1]
        step.calls += 1
        window.calls += 1
        claim.left, claim.reset = amount - window.calls, steps[0].closes + period - now
        claim.receipt = window, step


def _frees_at(window: _Window, amount: int) -> float:
    """The closing time of the step that must leave the window before another call fits.

    That is the oldest step, unless a reload has lowered the figure.
    """
    calls = window.calls
    for step in window.steps:
        calls -= step.calls
        if calls < amount:
            break
    return step.closes
