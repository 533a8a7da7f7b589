"""How long one caller's floods hold up another's small search, and the memory that they take.

Run it as `python -m bench.floods`. The floods and their upstream are those of the tests.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.report import figure, table
from tests.admin.stores import fill_sqlite
from tests.support import floods
from tests.support.processes import Mock, Proxy
from tests.support.source import Source

Work = Callable[[Proxy, Source], floods.Outcome]


def _flooding(*chosen: floods.Flood) -> Work:
    return lambda proxy, source: floods.run(proxy, source, *chosen)


def _reading_usage(proxy: Proxy, _: Source) -> floods.Outcome:
    outcome: floods.Outcome = floods.beside(proxy, lambda: proxy.admin("/usage").raise_for_status())
    return outcome


def _measure(name: str, mock: Mock, work: Work, callers: int = 0) -> dict[str, str]:
    with ExitStack() as stack:
        source, folder = (
            stack.enter_context(Source()),
            Path(stack.enter_context(TemporaryDirectory())),
        )
        fill_sqlite(folder / "spend.db", callers, 62)
        proxy = Proxy(folder, floods.POLICY.format(large=source.url, usual=mock.url))
        stack.callback(proxy.kill)
        outcome = work(proxy.wait_until_serving(), source)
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
        rows = [_measure(name, mock, _flooding(flood)) for name, flood in made.items()]
        rows.append(_measure("all at once", mock, _flooding(*made.values())))
        rows.append(_measure("/usage of 10,000 callers over 62 days", mock, _reading_usage, 10_000))
        table(rows)


if __name__ == "__main__":
    main()
