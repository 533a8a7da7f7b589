"""Callers' questions about their jobs, on their way to the upstream.

They count against no limit, since a 429 makes Firecrawl's SDKs abandon a job. They wait instead.
"""

import asyncio
from collections import OrderedDict
from functools import partial
from time import monotonic

from proxy.errors import Refusal
from proxy.gateway.call import Call
from proxy.gateway.jobs.contact import Contact
from proxy.gateway.jobs.pace import Lane
from proxy.gateway.room import LARGE_REPLY, Room
from proxy.limits.job import Job
from proxy.telemetry.tracing import note_try
from proxy.wire import eager
from proxy.wire.capacity import Capacity
from proxy.wire.link import Answer
from proxy.wire.link_errors import LinkError, TooLarge

SHARED_FOR = 1.0
MAX_SHARED = 16 << 20  # bytes of answers that are kept for that long
PER_CALLER = 20  # polls a second
MAX_WAIT = 150.0  # two of Firecrawl's minutes, and less than any SDK waits
TRIES = 4  # at an upstream that fails

Key = tuple[str, str]
Outcome = Answer | LinkError


class NoTurn(Refusal):
    def __init__(self, rule: str) -> None:
        message = "Too many questions about jobs are waiting; try again shortly"
        super().__init__("UNAVAILABLE", message, rule=rule, retry_after=2)


class Polls:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity, self._room = capacity, Room(capacity)
        self._asked: dict[Key, asyncio.Future[Outcome]] = {}
        self._kept: OrderedDict[Key, Answer] = OrderedDict()
        self._size = 0
        self._lanes: OrderedDict[str, Lane] = OrderedDict()

    async def get(
        self, call: Call, contact: Contact, job: Job, rest: str, patience: float = MAX_WAIT
    ) -> Answer:
        """A 200, or a `Refusal`. It is `NoTurn` if the upstream has none within `patience`."""
        # An answer from before the job's end, or one that had less patience, is not shared.
        key = (f"{job.id}/{job.has_ended}/{job.stopped}/{patience}", rest)
        if key not in self._kept and key not in self._asked:
            await self._wait(call, self._lane_of(call.caller.id).take(MAX_WAIT), "jobs")
        answer = self._kept.get(key) or await self._share(key, call, contact, job, patience)
        if len(answer.body) > LARGE_REPLY:
            await self._room.for_reply(call, len(answer.body), 0)
        return answer

    async def _share(
        self, key: Key, call: Call, contact: Contact, job: Job, patience: float
    ) -> Answer:
        if (asked := self._asked.get(key)) is None:
            asked = self._asked[key] = eager.future_of(
                self._ask("GET", contact, job, key[1], patience, call)
            )
            asked.add_done_callback(partial(self._keep, key))
        return await self._answer(call, contact, asked)

    async def delete(self, call: Call, contact: Contact, job: Job) -> Answer:
        await self._wait(call, self._lane_of(call.caller.id).take(MAX_WAIT), "jobs")
        asked = eager.future_of(self._ask("DELETE", contact, job, "", MAX_WAIT, call))
        answer = await self._answer(call, contact, asked)
        for key in [key for key in self._kept if key[0].startswith(job.id)]:
            self._drop(key, self._kept[key])
        return answer

    async def _answer(
        self, call: Call, contact: Contact, asked: "asyncio.Future[Outcome]"
    ) -> Answer:
        began, call.entry.upstream = monotonic(), contact.client.name
        try:
            outcome = await asked
        finally:
            call.entry.upstream_us += int((monotonic() - began) * 1e6)
        if isinstance(outcome, LinkError) or outcome.status != 200:
            refusal = contact.refusal(outcome)
            note_try(call.tries, call.entry, refusal)
            raise refusal
        note_try(call.tries, call.entry, None)
        return outcome

    async def _ask(
        self, method: str, contact: Contact, job: Job, rest: str, patience: float, call: Call
    ) -> Outcome:
        pace, until, failures = contact.pace, monotonic() + patience, 0
        lane = pace.polling if method == "GET" else Lane()  # A cancel needs no turn.
        while True:
            wait = lane.take(max(0.0, until - monotonic()), pace.resumes_at)
            await self._wait(None, wait, f"upstreams.{contact.client.name}")
            try:
                outcome: Outcome = await contact.ask(method, job, rest, call.hold)
            except LinkError as error:
                outcome = error
            if isinstance(outcome, Answer) and outcome.status == 429:
                continue
            failures += 1
            is_final = outcome.status < 500 if isinstance(outcome, Answer) else False
            if is_final or failures == TRIES or isinstance(outcome, TooLarge):
                return outcome
            await self._wait(None, 0.125 * 2**failures, "jobs")

    async def _wait(self, call: Call | None, seconds: float | None, rule: str) -> None:
        if seconds is None:
            raise NoTurn(rule)
        if seconds:
            await self._capacity.unless_closed(asyncio.sleep(seconds))
            if call is not None:
                call.entry.wait_us += int(seconds * 1e6)
        if self._capacity.is_closed:
            message = "The proxy is stopping; try again shortly"
            raise Refusal("UNAVAILABLE", message, rule="stopping", retry_after=1)

    def _lane_of(self, caller: str) -> Lane:
        lanes = self._lanes
        while lanes and next(iter(lanes.values())).is_idle:
            lanes.popitem(last=False)
        lane = lanes.setdefault(caller, Lane(1 / PER_CALLER))
        lanes.move_to_end(caller)
        return lane

    def _keep(self, key: Key, asked: "asyncio.Future[Outcome]") -> None:
        del self._asked[key]
        answer = None if asked.exception() else asked.result()
        if not (isinstance(answer, Answer) and answer.status == 200):
            return
        self._kept[key] = answer
        self._size += len(answer.body)
        # The timer holds the answer's id alone, so that a dropped answer is freed at once.
        asyncio.get_running_loop().call_later(SHARED_FOR, self._expire, key, id(answer))
        while self._size > MAX_SHARED:
            self._drop(*next(iter(self._kept.items())))

    def _expire(self, key: Key, answer_id: int) -> None:
        if (answer := self._kept.get(key)) is not None and id(answer) == answer_id:
            self._drop(key, answer)

    def _drop(self, key: Key, answer: Answer) -> None:
        del self._kept[key]
        self._size -= len(answer.body)
