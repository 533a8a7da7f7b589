"""What is wrong with a policy, and where."""

from typing import NamedTuple

from proxy.errors import Failure


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Problem(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Problems:
    """Loading goes on past a mistake, so that one run reports them all."""

    def __init__(self) -> None:
        self.errors: set[Problem] = set()
        self.warnings: set[Problem] = set()

    def error(self, place: Place, message: str) -> None:
        self.errors.add(Problem(place, message))

    def warn(self, place: Place, message: str) -> None:
        self.warnings.add(Problem(place, message))


class InvalidPolicy(Failure):
    """It lists no warnings, since most of them would only be consequences of the errors."""

    def __init__(self, problems: Problems) -> None:
        self.errors = sorted(problems.errors)
        super().__init__("\n".join(map(str, self.errors)))
