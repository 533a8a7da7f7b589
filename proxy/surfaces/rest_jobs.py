"""The REST paths of a job route: the start, and the questions that follow it."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

from proxy import jsontext
from proxy.auth.forwarded import origin_of
from proxy.errors import Refusal
from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import JobKind
from proxy.firecrawl.shapes.failures import FAILURES
from proxy.gateway.call import Call
from proxy.gateway.gateway import Gateway
from proxy.limits.job import Job
from proxy.policy.model import Endpoint, Policy
from proxy.wire.messages import JSON, TEXT, Request, Response

_is_count = re.compile("[0-9]{1,9}").fullmatch


class RestJobs:
    def __init__(self, policy: Policy, gateway: Gateway) -> None:
        self._policy, self._gateway = policy, gateway

    async def start(
        self, call: Call, endpoint: Endpoint, arguments: Values, path_key: bytes | None
    ) -> Response:
        envelope = await self._gateway.start(call, endpoint, arguments)
        if endpoint.operation.shape.has_groups:
            envelope["url"] = self._link(call.request, endpoint, path_key, envelope["id"])
        return Response(200, jsontext.encode(envelope))

    async def answer(
        self, call: Call, endpoint: Endpoint, kind: JobKind, in_path: Values, path_key: bytes | None
    ) -> Response:
        desk, request = self._gateway.desk, call.request
        if in_path["part"] == "active":
            crawls = [*map(_listed, await desk.running(call, endpoint))]
            return Response(200, jsontext.encode({"success": True, "crawls": crawls}))
        job, _ = await desk.find(call, [endpoint], in_path["id"])
        if in_path["part"] == "errors":
            return Response(200, FAILURES.render(await desk.failures(call, endpoint, job), "v2"))
        if request.method == b"DELETE":
            return Response(200, await desk.cancel(call, job))
        parameters = request.parameters()
        skip, limit = _count(parameters, "skip"), _count(parameters, "limit")
        envelope, _, after = await desk.status(call, endpoint, job, skip, limit or None)
        if after is not None:
            link = self._link(request, endpoint, path_key, in_path["id"].lower())
            envelope["next"] = f"{link}?skip={after}" + (f"&limit={limit}" if limit else "")
        body = kind.shape.render_envelope(envelope, endpoint.reply)
        return Response(200, body, "", TEXT if endpoint.reply == "text" else JSON)

    def _link(self, request: Request, endpoint: Endpoint, path_key: bytes | None, id: str) -> str:
        """It names the proxy, since some clients follow it with their key."""
        policy = self._policy
        base = policy.public_url or origin_of(request, bool(policy.tls), policy.trusted_proxies)
        key = f"/{quote(path_key, safe='')}" if path_key else ""
        return f"{base}{key}{quote(endpoint.path.rstrip('/'))}/{id}"


def _count(parameters: Values, name: str) -> int:
    if type(text := parameters.get(name) or "0") is not str or not _is_count(text):
        message = f"{name} must be a whole number from 0"
        raise Refusal("INVALID_VALUE", message, rule=f"fields.{name}", path=(name,))
    return int(text)


def _listed(job: Job) -> Values:
    """Firecrawl would also show its `scrapeOptions`, with their headers."""
    return {
        "id": job.upstream_id,
        "teamId": job.team or "",
        "url": job.url,
        "created_at": datetime.fromtimestamp(job.opened_at, UTC),
        "options": {"limit": job.most_pages},
    }
