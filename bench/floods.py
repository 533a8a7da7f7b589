"""How long one caller's floods hold up another's small search, and the memory that they take.

Run it as `python -m bench.floods`. The floods and their upstream are those of the tests.
"""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.report import figure, table
from tests.support import floods
from tests.support.processes import Mock, Proxy
from tests.support.source import Source


def _measure(name: str, mock: Mock, chosen: list[floods.Flood]) -> dict[str, str]:
    with ExitStack() as stack:
        source = stack.enter_context(Source())
        policy = floods.POLICY.format(large=source.url, usual=mock.url)
        proxy = Proxy(Path(stack.enter_context(TemporaryDirectory())), policy)
        stack.callback(proxy.kill)
        outcome = floods.run(proxy.wait_until_serving(), source, *chosen)
    return {
        "Flood": name,
        "Small searches refused": str(outcome.bystander.total() - outcome.bystander[200]),
        "Longest of them ms": figure(outcome.longest_wait * 1e3),
        "Peak RSS MiB": str(outcome.peak >> 20),
    }


def main() -> None:
    made = {name: make() for name, make in floods.FLOODS.items()}
    with ExitStack() as stack:
        mock = Mock(Path(stack.enter_context(TemporaryDirectory())))
        stack.callback(mock.kill)
        mock.wait_until_serving()
        rows = [_measure(name, mock, [flood]) for name, flood in made.items()]
        table([*rows, _measure("all at once", mock, [*made.values()])])


if __name__ == "__main__":
    main()
