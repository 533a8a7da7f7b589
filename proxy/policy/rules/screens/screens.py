"""The screens that bind a call. What they match must not be sent, and must not be shown either."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, final

from proxy.errors import Refusal, listing, shorten
from proxy.firecrawl.fields import Values
from proxy.policy.difference import Difference
from proxy.policy.problems import Place
from proxy.policy.rules.fields import FieldRules
from proxy.policy.rules.screens.catalogue import DETECTORS
from proxy.policy.rules.screens.detector import Detector
from proxy.policy.rules.screens.texts import (
    Outgoing,
    add_outgoing,
    decodings_of,
    every_text_in,
)

WITHHELD = "[withheld]"

_NAMES = {detector: name for name, detector in DETECTORS.items()}


@dataclass(frozen=True, slots=True)
class Screen:
    name: str
    detectors: tuple[Detector, ...] = field(repr=False)
    place: Place = field(compare=False)

    def __str__(self) -> str:
        return f"{self.name}: {_named(self.detectors)}"


class Screened(Refusal):
    def __init__(self, field: str, noun: str, screen: Screen) -> None:
        message = f"{field} holds {noun} that the screen {screen.name} refuses"
        super().__init__(
            "TEXT_NOT_ALLOWED", message, rule=f"screens.{screen.name}", path=(*field.split("."),)
        )
        self.screen = screen


@final
class Screens:
    """One or more screens. Rules with no screen hold None instead, so their calls pay nothing."""

    __slots__ = ("_owners", "_searches", "each")

    def __init__(self, screens: Iterable[Screen]) -> None:
        self.each = tuple(dict.fromkeys(screens))
        self._owners: dict[Detector, Screen] = {}  # the first screen that names each detector
        for screen in self.each:
            for detector in screen.detectors:
                self._owners.setdefault(detector, screen)
        self._searches = [(each.shape.finds, each) for each in self._owners]

    def check(self, rules: FieldRules, given: Values, values: Values) -> None:
        """`values` is what the field rules made of `given`."""
        outgoing: Outgoing = []
        add_outgoing(outgoing, rules, given, values)
        for name, text in outgoing:
            if (detector := self._find(text)) is not None:
                raise Screened(name, detector.noun, self._owners[detector])

    def shown(self, value: Any) -> Any:
        """What may be repeated of a caller's JSON."""
        return value if next(self._matches_in(value), None) is None else WITHHELD

    def conceal(self, refusal: Refusal, arguments: Values) -> None:
        """Remove screened text from another rule's refusal, which may quote the caller."""
        if isinstance(refusal, Screened) or not (
            matches := {*map(shorten, self._matches_in(arguments))}
        ):
            return
        for name in matches.intersection(refusal.path):
            refusal.message = refusal.message.replace(name, WITHHELD, 1)
        refusal.path = tuple(WITHHELD if name in matches else name for name in refusal.path)
        refusal.quote = ""
        if self._find(refusal.message) is not None:
            refusal.message = f"The call breaks the rule {refusal.rule}"

    def terms(self) -> list[str]:
        """For a tool's description. Nothing is said of a pattern."""
        nouns = [each.noun for each in self._owners if each in _NAMES]
        return [f"A call is refused if it holds {' or '.join(nouns)}."] if nouns else []

    def _matches_in(self, value: Any) -> Iterator[str]:
        """The texts that hold a match, anywhere in a caller's JSON, whether or not it is sent."""
        return (text for text in every_text_in(value) if self._find(text) is not None)

    def _find(self, text: str) -> Detector | None:
        for reading in (text, *decodings_of(text)) if "%" in text or "+" in text else (text,):
            for has_shape, detector in self._searches:
                if has_shape(reading) and (not detector.confirms or detector.confirms(reading)):
                    return detector
        return None


def joined(*several: Screens | None) -> Screens | None:
    """Screens only add up. Two that share a name both apply."""
    present = [each for each in several if each is not None]
    if len(present) < 2:
        return present[0] if present else None
    return Screens(screen for each in present for screen in each.each)


def screen_differences(old: Screens | None, new: Screens | None) -> Iterator[Difference]:
    """Patterns are compared as text, and never shown."""
    before, after = (each.each if each else () for each in (old, new))
    for widens, these, those in ((True, before, after), (False, after, before)):
        theirs = {detector for screen in those for detector in screen.detectors}
        patterned = {screen.name for screen in those if screen.detectors[0] not in _NAMES}
        for screen in these:
            if only_here := [each for each in screen.detectors if each not in theirs]:
                verb = "no longer refuses" if widens else "now refuses"
                age = ("old " if widens else "new ") * (screen.name in patterned)
                what = _named(only_here, f"its {age}pattern")
                yield widens, f"the screen {screen.name} {verb} {what}"


def _named(detectors: Iterable[Detector], pattern: str = "a pattern") -> str:
    return listing(_NAMES.get(each, pattern) for each in detectors)
