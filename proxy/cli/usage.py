"""`firescreen usage`"""

import asyncio
import csv
import re
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal
from functools import lru_cache
from pathlib import Path

from proxy.cli.store import store_of
from proxy.cli.terminal import Terminal
from proxy.errors import Failure
from proxy.limits import periods
from proxy.limits.store import Spend
from proxy.limits.stores import store_at

Row = tuple[Sequence[str], int]  # the cells that say whose, and credits

_EXACT = Context(prec=MAX_PREC)


def run(options: Namespace) -> None:
    where = store_of(options.policy, "no spend is recorded")
    days = periods.ALL_DAYS
    if options.month:
        days = range(*periods.bounds("month", 1, periods.to_day(options.month)))
    spends: list[Spend] = []
    sums, by = Counter[str](), options.by or "team"

    def take(some: list[Spend]) -> None:
        if not options.by:
            spends.extend(some)
        for spend in some:
            sums[getattr(spend, by)] += spend.credits

    asyncio.run(_read(where, days, take))
    columns = [by] if options.by else ["day", "team", "caller"]
    rows: Iterable[Row] = ((spend[:3], spend.credits) for spend in spends)
    if options.by:
        order = sorted(sums, key=lambda name: (0 if by == "day" else -sums[name], name))
        rows = (([name], sums[name]) for name in order)
    if options.csv:
        return _write_csv(columns, rows, options.price)
    if options.by:
        named = [([name or "-"], credits) for [name], credits in rows]
        return _write_table(columns, [*named, (["total"], sums.total())], options.price)
    teams = [(["total", team or "-", ""], sums[team]) for team in sorted(sums)]
    return _write_table(columns, [*rows, *teams, (["total", "", ""], sums.total())], options.price)


async def _read(where: Path | str, days: range, take: Callable[[list[Spend]], None]) -> None:
    store = store_at(where)
    try:
        async for spends in store.usage(days):
            take(spends)
    finally:
        await store.close()
    kept = store.usage_days
    if kept and days != periods.ALL_DAYS and days.start < periods.today() - kept:
        raise Failure(f"the store keeps usage for {kept} days, so it no longer has all that month")


def _write_csv(columns: list[str], rows: Iterable[Row], price: Decimal | None) -> None:
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow([*columns, *_headings(price)])
    out.writerows([*map(_inert, cells), *_figures(credits, price)] for cells, credits in rows)


def _write_table(columns: list[str], rows: list[Row], price: Decimal | None) -> None:
    """The last row is the total, so its figures are the widest."""
    headings = _headings(price)
    widths = [
        max(map(len, pair)) for pair in zip(headings, _figures(rows[-1][1], price), strict=True)
    ]
    Terminal().table(
        [[(name, "bold") for name in (*columns, *map(str.rjust, headings, widths))]]
        + [[*cells, *map(str.rjust, _figures(credits, price), widths)] for cells, credits in rows]
    )


def _headings(price: Decimal | None) -> list[str]:
    return ["credits"] if price is None else ["credits", "cost"]


def _figures(credits: int, price: Decimal | None) -> list[str]:
    """A cost is never rounded, so the rows add up to their total."""
    return (
        [str(credits)] if price is None else [str(credits), f"{_EXACT.multiply(price, credits):f}"]
    )


@lru_cache(4096)  # Days, teams and callers come up again and again.
def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and may start a cell after `;`."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text)
