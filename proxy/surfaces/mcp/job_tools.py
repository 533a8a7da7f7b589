"""The tools that start a job, and those that come with them: its status, and cancelling."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import Any

from proxy import jsontext
from proxy.auth.caller import Caller
from proxy.errors import Refusal
from proxy.firecrawl.catalogue import CANCEL_TOOL
from proxy.firecrawl.fields import HOST_EXTRAS, Field, Values, amount, essential
from proxy.firecrawl.kinds import PHRASE
from proxy.firecrawl.operation import JobKind
from proxy.firecrawl.shapes.layout import as_json, as_prose
from proxy.firecrawl.shapes.status import ENDED, with_open_pages
from proxy.firecrawl.shapes.text import lines
from proxy.gateway.call import Call
from proxy.gateway.gateway import Gateway
from proxy.gateway.jobs.contact import KINDS
from proxy.gateway.jobs.desk import Report
from proxy.gateway.jobs.polls import Patience
from proxy.limits.job import Job
from proxy.policy.analysis.schema import object_schema
from proxy.policy.compiler.fields import widest
from proxy.policy.model import Endpoint, Route
from proxy.policy.rules.fields import FieldRules
from proxy.surfaces.mcp import tools
from proxy.surfaces.mcp.jsonrpc import Result

# MCP hosts give up on a call after 30 to 60 s. A start must answer before that, or its id is lost.
MAX_WAIT = 20.0
AFTER_WAITING = Patience(4.0, 5.0)  # for the results of a job that ended in that time
PATIENCE = Patience(20.0, 25.0)  # for the status and cancel tools
CHECK_EVERY = 0.2
# A result holds pages up to this many bytes of JSON, about 15,000 tokens, and always the first.
MAX_PAGE_BYTES = 60_000
MAX_PAGES = 25


def _arguments(**known: Field) -> FieldRules:
    rules = {name: widest(name, each) for name, each in known.items()}
    return FieldRules.of("", known, rules, HOST_EXTRAS)


_ID = essential(PHRASE, "The job's id, from the result of the call that started it.")
_ID_ALONE = _arguments(id=_ID)
_ID_AND_SKIP = _arguments(id=_ID, skip=amount(0, "Pages to pass over.", most=10**9 - 1))


def companions(route: Route, caller: Caller) -> dict[str, list[Endpoint]]:
    """The tools that come with the caller's job tools, each with the tools whose jobs it takes."""
    found: dict[str, list[Endpoint]] = {}
    kinds = {tool: tool.operation.job for tool in tools.visible(route, caller).values()}
    starters = {tool: kind for tool, kind in kinds.items() if kind is not None}
    for tool, kind in starters.items():
        found.setdefault(kind.status_tool, []).append(tool)
    if any(kind.can_cancel for kind in starters.values()):
        found[CANCEL_TOOL] = [*starters]
    return found


def describe(name: str, starters: list[Endpoint]) -> dict[str, Any]:
    if name == CANCEL_TOOL:
        about = "Stop a job that you started and no longer need. Work that was done stays paid for."
    else:
        started_by = " or ".join(str(each.tool) for each in starters)
        about = (
            f"Get the status and results of a job that you started with {started_by}. It is free."
        )
    return {
        "name": name,
        "description": about,
        "inputSchema": object_schema(_arguments_of(name, starters)),
        "annotations": {
            "readOnlyHint": name != CANCEL_TOOL,
            "destructiveHint": name == CANCEL_TOOL,
            "openWorldHint": name != CANCEL_TOOL,
        },
    }


class JobTools:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def start(self, call: Call, tool: Endpoint, kind: JobKind, arguments: Values) -> Result:
        started = await self._gateway.start(call, tool, arguments)
        extras: Values = {key: started[key] for key in ("id", "invalidURLs") if key in started}
        envelope = {"success": True, **extras, "status": kind.shape.running(0, 0, 0)["status"]}
        advice = _advice_to_wait(kind, started["id"], 0)
        with suppress(Refusal):  # The job has started. Without its id, a model would start another.
            job = await self._wait_for_end(call, tool, started["id"])
            if kind.shape.has_groups:
                envelope |= {"completed": job.completed, "total": job.total}
            if job.status in ENDED:
                envelope["status"], advice = job.status, _advice_to_fetch(kind, started["id"])
                return await self._status(call, tool, job, 0, extras, AFTER_WAITING)
        return _result(call, tool, kind, envelope, advice)

    async def answer(
        self, call: Call, name: str, starters: list[Endpoint], arguments: Values
    ) -> Result:
        try:
            values = _arguments_of(name, starters).check(arguments, {})
        except Refusal as refusal:
            for tool in starters:
                if screens := tool.rules_for(call.caller.team).screens:
                    screens.conceal(refusal, arguments)
            raise
        job, reader = await self._gateway.desk.find(call, starters, values["id"].strip())
        if name == CANCEL_TOOL:
            await self._gateway.desk.cancel(call, job, PATIENCE)
            return tools.result(call, as_json({"id": job.upstream_id, "status": "cancelled"}))
        own = (each for each in starters if (each.path, each.tool) == (job.route, job.tool))
        skip, extras = values.get("skip", 0), {"id": job.upstream_id}
        return await self._status(call, next(own, reader), job, skip, extras, PATIENCE)

    async def _wait_for_end(self, call: Call, tool: Endpoint, id: str) -> Job:
        """The follower keeps the record fresh, so waiting sends nothing upstream."""
        began = monotonic()
        try:
            while True:
                await asyncio.create_task(asyncio.sleep(CHECK_EVERY))
                job, _ = await self._gateway.desk.find(call, [tool], id)
                if job.status in ENDED or monotonic() > began + MAX_WAIT or call.request.peer.gone:
                    return job
        finally:
            call.entry.wait_us += int((monotonic() - began) * 1e6)

    async def _status(
        self, call: Call, tool: Endpoint, job: Job, skip: int, extras: Values, patience: Patience
    ) -> Result:
        kind, id = KINDS[job.operation], str(job.upstream_id)
        report = await self._gateway.desk.status(call, tool, job, skip, MAX_PAGES, patience)
        envelope, after = _fitted(report) if kind.shape.has_groups else (report.envelope, None)
        if after is not None:
            advice = (
                f"More pages are ready: call {kind.status_tool} with {_id_and_skip(id, after)}."
            )
        elif not report.has_ended:
            advice = _advice_to_wait(kind, id, report.skips[-1] + 1 if report.skips else skip)
        else:
            advice = ""
        if kind.shape.has_groups:
            envelope["next"] = None if after is None else {"id": id, "skip": after}
            call.entry.hits = len(envelope["data"]) or None
        return _result(call, tool, kind, extras | envelope, advice)


def _arguments_of(name: str, starters: list[Endpoint]) -> FieldRules:
    has_pages = name != CANCEL_TOOL and starters[0].operation.shape.has_groups
    return _ID_AND_SKIP if has_pages else _ID_ALONE


def _fitted(report: Report) -> tuple[Values, int | None]:
    """The status with the pages that fit a model, and the `skip` at which the others go on."""
    pages, size = report.envelope.get("data") or [], 0
    for count, page in enumerate(pages):
        size += len(jsontext.encode(page))
        if count and size > MAX_PAGE_BYTES:
            return report.envelope | {"data": pages[:count]}, report.skips[count]
    return report.envelope | {"data": pages}, report.skip_after


def _advice_to_wait(kind: JobKind, id: str, skip: int) -> str:
    again = f"call {kind.status_tool} with {_id_and_skip(id, skip)}"
    return f"The job is still running. Do not start it again: wait a little, then {again}."


def _advice_to_fetch(kind: JobKind, id: str) -> str:
    again = f"call {kind.status_tool} with {_id_and_skip(id, 0)}"
    return f"The job has ended. Do not start it again: for its results, {again}."


def _id_and_skip(id: str, skip: int) -> str:
    return f'id "{id}"' + (f" and skip {skip}" if skip else "")


def _result(call: Call, tool: Endpoint, kind: JobKind, envelope: Values, advice: str) -> Result:
    """The advice is in the data too, since some hosts show a model nothing else."""
    opened = with_open_pages(envelope)
    if tool.reply != "text":
        said = opened | ({"advice": advice} if advice else {})
        return tools.result(call, kind.shape.lay_out_envelope(said, tool.reply))
    invalid = opened.get("invalidURLs")
    heading = lines(f"Job ID: {opened['id']}", f"Left out: {invalid}" if invalid else "")
    text = "\n\n".join(filter(None, [heading, kind.shape.as_text(opened), advice]))
    return tools.result(call, as_prose([text]))
