"""`firescreen check`"""

import sys
from argparse import Namespace

import msgspec

from proxy import jsontext
from proxy.cli.shadow import shadow_of
from proxy.cli.terminal import Piece, Terminal, count
from proxy.errors import Failure, listing
from proxy.policy.analysis.reach import fetches_pages
from proxy.policy.analysis.summary import Row, Summary, summarise
from proxy.policy.load import load
from proxy.policy.model import Endpoint, Policy
from proxy.policy.problems import InvalidPolicy, Place, Problem


def run(options: Namespace) -> int:
    policy, errors = None, []
    try:
        policy = load(options.policy)
        summary = summarise(policy)
        errors = _page_fetches(policy) if options.forbid_page_content else []
    except InvalidPolicy as invalid:
        summary, errors = Summary([], []), invalid.errors
    except Failure as failure:
        if not options.json:
            raise
        summary, errors = Summary([], []), [Problem(Place(str(options.policy), 1), str(failure))]
    shadow = shadow_of(policy, options.policy)[1] if policy else None
    if options.json:
        _print_json(policy, summary, errors, shadow)
        return int(bool(errors))
    out, diagnostics = Terminal(), Terminal(sys.stderr)
    for row in summary.rows:
        _print_row(out, row)
    if policy and policy.alerts:
        out.say(("alerts", "bold"), f" {policy.alerts} of each budget")
        out.say()
    if shadow:
        out.say(("shadow", "bold"), f" {shadow}")
        out.say()
    sys.stdout.flush()
    diagnostics.warn(summary.warnings)
    for place, message in errors:
        diagnostics.say((f"{place}: ", "bold red"), message)
    if errors or policy is None:
        diagnostics.say(f"{options.policy}: {count(len(errors), 'error')}")
        return 1
    totals = f"{count(len(policy.routes), 'route')}, {count(policy.tests, 'test')} passed"
    out.say(("ok", "bold green"), f": {totals}, {count(len(summary.warnings), 'warning')}")
    return 0


def _page_fetches(policy: Policy) -> list[Problem]:
    """A team that has no caller yet counts too: a keys file can give it one."""
    return [
        Problem(
            endpoint.place, f"{who} can fetch pages on {endpoint.label}; remove {_cause(endpoint)}"
        )
        for route in policy.routes.values()
        for endpoint in route.endpoints
        for who, rules in [("callers", endpoint.base)]
        + [(f"team {t}", r) for t, r in endpoint.teams.items()]
        if fetches_pages(endpoint, rules)
    ]


def _cause(endpoint: Endpoint) -> str:
    if endpoint.operation.effect.fetches != "always":
        return "page_content"
    return "the tool" if endpoint.tool else "the route"


def _print_json(
    policy: Policy | None, summary: Summary, errors: list[Problem], shadow: str | None
) -> None:
    def plain(problems: list[Problem]) -> list[dict[str, object]]:
        return [{**place._asdict(), "message": message} for place, message in problems]

    report = {
        "ok": not errors,
        "hash": policy and policy.hash,
        "tests": policy and policy.tests,
        "alerts": policy.alerts.at if policy and policy.alerts else None,
        "errors": plain(errors),
        "warnings": plain(summary.warnings),
        "shadow": shadow,
        "routes": summary.rows,
    }
    sys.stdout.buffer.write(msgspec.json.format(jsontext.encode(report)) + b"\n")


def _print_row(out: Terminal, row: Row) -> None:
    team = f"  team {row.team}" if row.team else ""
    out.say((f"{row.route} {row.tool or ''}".strip(), "bold"), (team, "bold cyan"))
    pages: Piece = (
        ("can be fetched", "bold yellow") if row.fetches_pages else ("never fetched", "green")
    )
    facts: list[tuple[str, Piece]] = [
        *_lines("callers", row.callers),
        ("fields", listing(row.fields, 40)),
        ("pages", pages),
        *_lines("highlights", ["on: indexed passages, with no fetch"] * row.highlights),
        *_lines("sites", [row.sites] if row.sites else []),
        *_lines("roams", ["some pages are never seen by domain rules"] * row.roams),
        *_lines("PDFs", [f"the first {count(row.pdf_pages, 'page')}"] if row.pdf_pages else []),
        *_lines("bound", [row.bound] if row.bound else []),
        ("worst case", _worst_case(row)),
        *_lines("limits", row.limits or ["none"]),
        *_lines("domains", row.domains),
        *_lines("screens", row.screens),
        *_lines("cache", [row.cache] if row.cache else []),
        *_lines("note", row.notes),
    ]
    out.table([((label, "dim"), text) for label, text in facts], "  ")
    out.say()


def _worst_case(row: Row) -> Piece:
    listed, each = count(row.list_price, "credit"), "a job" if row.starts_job else "a call"
    if not row.has_ceiling:
        return f"no ceiling; the list price is {listed} {each}", "yellow"
    more = (
        f", of which the list price is {row.list_price}" if row.worst_case > row.list_price else ""
    )
    return f"{count(row.worst_case, 'credit')} {each}{more}"


def _lines(label: str, texts: list[str]) -> list[tuple[str, Piece]]:
    return [("" if index else label, text) for index, text in enumerate(texts)]
