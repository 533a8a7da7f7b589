"""The targets for a job's status, its errors and its pages.

They run the code that follows a job and the code that answers its caller, over REST and MCP. The
store and the connections are left out, since they cost fifty times as much as reading a reply.
"""

import json
from functools import cache
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from proxy import jsontext
from proxy.errors import Refusal
from proxy.gateway.call import Call
from proxy.gateway.jobs.desk import Desk
from proxy.gateway.jobs.watch import Watch
from proxy.limits.job import Job
from proxy.limits.jobs import Grant
from proxy.limits.store import stored_job
from proxy.surfaces.mcp.job_tools import JobTools, companions
from proxy.surfaces.rest_jobs import RestJobs
from proxy.surfaces.router import Router
from proxy.wire.link import Answer
from proxy.wire.messages import Peer, Request

MOST_ANSWERS = 3  # An upstream that repeated itself for ever would have pages without end.
LARGEST_COST = 2**53  # Redis's scripts count in floating point.
ENDED = b'{"success": true, "status": "completed", "creditsUsed": 1, "data": []}'


def looks(rig, data):
    """The body of a job's status, as its follower reads it."""
    for operation in ("crawl", "agent"):
        rig.run(_office(rig).follow(operation, [data] * MOST_ANSWERS))


def statuses(rig, data):
    """The same, as a REST client gets it."""
    paths = ("/v2/crawl/crawl", "/v1/crawl/crawl", "/v2/agent/agent")
    rig.run(_office(rig).read(paths, {}, data))


def status_tools(rig, data):
    """The same, as a model gets it."""
    tools = {"firecrawl_check_crawl_status": "crawl", "firecrawl_agent_status": "agent"}
    rig.run(_office(rig).read((), tools, data))


def errors(rig, data):
    """The body of a job's list of failed pages, or of its cancellation."""
    rig.run(_office(rig).read(["/v2/crawl/crawl/errors"], {"firecrawl_cancel_job": "crawl"}, data))


def paging(rig, data):
    """A list: a caller's query string, then the statuses that it meets. Each link leads onward."""
    try:
        query, *pages = json.loads(data)
        answers = [json.dumps(page).encode() for page in pages]
    except (ValueError, TypeError, RecursionError):
        return
    rig.run(_office(rig).page_through(str(query), answers))


class _Script:
    """Stands in for `Polls` and for a `Contact`. After its answers, the job has ended."""

    def __init__(self):
        self.left = iter(())

    async def ask(self, *_):
        return Answer(200, next(self.left, ENDED))

    get = delete = ask


class _Store:
    """Stands in for `Jobs`. A job's id is the name of its operation."""

    is_up = True

    def __init__(self, caller):
        self._caller = caller

    async def find(self, id):
        return Job(
            caller=self._caller.id,
            upstream="main",
            upstream_id=id,
            operation=id,
            route=f"/v2/{id}",
            list_price=9,
            most_pages=9 if id == "crawl" else 0,
            pdf_pages=2 if id == "crawl" else None,
            bound=9,
            held={0: 9},
            lease="fuzz:0",
        )

    async def reserve(self, job, credits):
        assert type(credits) is int and 0 <= credits < LARGEST_COST, credits
        assert stored_job(job.id, job.record(), "{}", None, None).record() == job.record()
        job.held = {0: credits}
        return Grant(None, None)


class _Office:
    def __init__(self, state):
        policy, self._audit = state.in_force.policy, state.audit
        self._router, self._mcp_route = Router(policy), policy.routes["/jobs"]
        self._caller = state.in_force.authenticator.identify(
            self._mcp_route, _get("/jobs"), None, "192.0.2.1"
        )
        self._script, self._store = _Script(), _Store(self._caller)
        follower = SimpleNamespace(
            jobs=self._store, contacts=state.follower.contacts, hurry=lambda job: None
        )
        gateway = SimpleNamespace(desk=Desk(policy, follower, self._script))
        self._rest, self._tools = RestJobs(policy, gateway), JobTools(gateway)
        self._starters = companions(self._mcp_route, self._caller)

    async def read(self, paths, tools, data):
        answers = [data] * MOST_ANSWERS
        for path in paths:
            status, _ = await self._over_rest(path, answers)
            assert status in (200, 502), path
        for name, id in tools.items():
            self._script.left = iter(answers)
            call = self._call(_get("/jobs"))
            try:
                result = await self._tools.answer(call, name, self._starters[name], {"id": id})
                json.loads(jsontext.encode(result), parse_int=str)
            except Refusal as refusal:
                assert refusal.status == 502, name

    async def page_through(self, query, answers):
        await self.follow("crawl", answers)
        path, skips = "/v2/crawl/crawl", []
        for turn in range(len(answers)):
            status, body = await self._over_rest(f"{path}?{query}", answers[turn:])
            assert status in ((200, 502) if turn else (200, 400, 502)), (query, status)
            if status != 200 or "next" not in body:
                break
            link = urlsplit(body["next"])
            assert (link.netloc, link.path) == ("search.test", path)
            query = link.query
            skips += map(int, parse_qs(query)["skip"])
        assert skips == sorted(set(skips))

    async def follow(self, operation, answers):
        """Whatever the upstream says on the way, the job is settled once it has ended."""
        job, costs = await self._store.find(operation), []
        watch = Watch(job, self._store, lambda job, cost: costs.append(cost))
        self._script.left = iter(answers)
        for _ in range(len(answers) + 1):
            await watch.look(self._script, 0)
            if costs:
                return await self._store.reserve(job, *costs)
        raise AssertionError("the job was not settled")

    async def _over_rest(self, target, answers):
        self._script.left = iter(answers)
        routed = self._router.find(request := _get(target))
        endpoint, call = routed.route.endpoint, self._call(request)
        kind = endpoint.operation.job
        try:
            response = await self._rest.answer(call, endpoint, kind, routed.in_path, None)
        except Refusal as refusal:
            return refusal.status, None
        return response.status, json.loads(response.whole_body(), parse_int=str)

    def _call(self, request):
        return Call(request, self._audit.begin(""), self._caller, request.peer.address)


@cache
def _office(rig):
    return _Office(rig.state)


def _get(target):
    return Request(Peer("192.0.2.1"), b"GET", target.encode(errors="replace"), {b"host": b"a"})
