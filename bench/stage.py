"""Brings cases up, verified, gives them their turns, and reports those that fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bench.case import Case, Group
from bench.rig import BenchError, MissingPeerError, Rig, Server
from bench.upstream import Upstream
from bench.verify import verify

T = TypeVar("T")


class Stage:
    """What the groups of one run share."""

    def __init__(self, upstream: Upstream, rounds: int, seconds: int) -> None:
        self.upstream = upstream
        self.rounds = rounds
        self.seconds = seconds
        self.failed = False

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """A failure costs the run its exit status, but not the figures of the other cases."""
        try:
            yield
        except MissingPeerError as error:
            print(f"Skipped: {error}.\n", flush=True)
        except (BenchError, OSError, ValueError, LookupError) as error:  # Or a reply out of shape.
            self.failed = True
            print(f"FAILED: {name}: {error}\n", flush=True)

    def start(self, rig: Rig, case: Case) -> Server:
        self.upstream.stock(case.kind)
        server = case.subject.start(rig, self.upstream, case)
        verify(case, server, self.upstream)
        return server

    def alternate(
        self,
        group: Group,
        warm_up: Callable[[Case, Server], object],
        sample: Callable[[Case, Server], T],
    ) -> dict[str, list[T]]:
        """Sample each case once a round. A case that fails in any round gives no figure at all."""
        servers: dict[str, Server] = {}
        samples: dict[str, list[T]] = {}
        with Rig() as rig:
            for case in group.cases:
                with self.attempt(case.name):
                    servers[case.name] = self.start(rig, case)
                    warm_up(case, servers[case.name])
                    samples[case.name] = []
            for number in range(self.rounds):
                # Every other round runs backwards, so that drift favours no case.
                for case in reversed(group.cases) if number % 2 else group.cases:
                    if (earlier := samples.pop(case.name, None)) is not None:
                        with self.attempt(case.name):
                            samples[case.name] = [*earlier, sample(case, servers[case.name])]
        return {case.name: samples[case.name] for case in group.cases if case.name in samples}
