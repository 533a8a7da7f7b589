"""Callers' questions about their jobs, on their way to the upstream.

They count against no limit, since a 429 makes Firecrawl's SDKs abandon a job. They wait instead.
"""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Awaitable
from functools import partial
from time import monotonic
from typing import NamedTuple

from proxy.errors import Refusal
from proxy.gateway.call import Call
from proxy.gateway.jobs.contact import Contact
from proxy.gateway.jobs.pace import Lane
from proxy.gateway.room import Room
from proxy.limits.job import Job
from proxy.telemetry.tracing import note_attempt
from proxy.wire import eager
from proxy.wire.capacity import SMALL, Capacity
from proxy.wire.link import Answer
from proxy.wire.link_errors import LinkError, TooLarge

SHARED_FOR = 1.0
MAX_SHARED = 16 << 20  # bytes of answers that are kept for that long
PER_CALLER = 20  # polls a second
MAX_WAIT = 150.0  # It covers two of Firecrawl's rate windows, and is less than any SDK waits.
TRIES = 4  # at an upstream that fails

Outcome = Answer | LinkError


class Patience(NamedTuple):
    """How long a question may take, in seconds."""

    for_turn: float = MAX_WAIT  # to be sent, while the upstream limits status calls
    in_all: float = math.inf


class _Question(NamedTuple):
    """Equal questions share an answer. The job's state is included, so no answer outlives it."""

    job: str
    has_ended: bool
    stopped: str | None
    method: str
    rest: str  # of the target, after the job's id
    patience: Patience


class NoTurn(Refusal):
    def __init__(self, rule: str) -> None:
        message = "Too many questions about jobs are waiting; try again shortly"
        super().__init__("UNAVAILABLE", message, rule=rule, retry_after=2)


class Polls:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity, self._room = capacity, Room(capacity)
        self._asked: dict[_Question, asyncio.Future[Outcome]] = {}
        self._kept: OrderedDict[_Question, Answer] = OrderedDict()
        self._size = 0
        self._lanes: OrderedDict[str, Lane] = OrderedDict()

    async def get(
        self, call: Call, contact: Contact, job: Job, rest: str, patience: Patience
    ) -> Answer:
        """A 200, or a `Refusal`. That is `NoTurn` if the question could not be sent in time."""
        question = _Question(job.id, job.has_ended, job.stopped, "GET", rest, patience)
        if question not in self._kept and question not in self._asked:
            await self._take_callers_turn(call, patience)
        if (answer := self._kept.get(question)) is None:
            if (asked := self._asked.get(question)) is None:
                asked = eager.future_of(self._ask(call, contact, job, question))
                self._asked[question] = asked
                asked.add_done_callback(partial(self._keep, question))
            answer = await _answer(call, contact, asked)
        if len(answer.body) > SMALL and self._capacity.counts(len(answer.body)):
            await self._room.for_reply(call, len(answer.body), 0)
        return answer

    async def delete(self, call: Call, contact: Contact, job: Job, patience: Patience) -> Answer:
        await self._take_callers_turn(call, patience)
        question = _Question(job.id, job.has_ended, job.stopped, "DELETE", "", patience)
        answer = await _answer(call, contact, self._ask(call, contact, job, question))
        for outdated in [each for each in self._kept if each.job == job.id]:
            self._drop(outdated)
        return answer

    async def _ask(self, call: Call, contact: Contact, job: Job, question: _Question) -> Outcome:
        """Send it when its turn comes, and again after a 429, a 5xx or a broken connection."""
        pace, began, failures = contact.pace, monotonic(), 0
        last_turn, deadline = began + min(question.patience), began + question.patience.in_all
        lane = pace.polling if question.method == "GET" else Lane()  # A cancel needs no turn.
        while True:
            if (wait := lane.take(max(0.0, last_turn - monotonic()), pace.resumes_at)) is None:
                raise NoTurn(f"upstreams.{contact.client.name}")
            await self._sleep(wait)
            outcome: Outcome
            try:
                outcome = await contact.ask(
                    question.method, job, question.rest, call.hold, deadline
                )
            except LinkError as error:
                outcome = error
            if isinstance(outcome, Answer) and outcome.status == 429:
                continue
            failures += 1
            pause = 0.125 * 2**failures
            if _is_final(outcome) or failures == TRIES or monotonic() + pause >= deadline:
                return outcome
            await self._sleep(pause)

    async def _take_callers_turn(self, call: Call, patience: Patience) -> None:
        if (wait := self._lane_of(call.caller.id).take(min(MAX_WAIT, patience.in_all))) is None:
            raise NoTurn("jobs")
        call.entry.wait_us += int(wait * 1e6)
        await self._sleep(wait)

    async def _sleep(self, seconds: float) -> None:
        if seconds:
            await self._capacity.unless_closed(asyncio.sleep(seconds))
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

    def _keep(self, question: _Question, asked: "asyncio.Future[Outcome]") -> None:
        del self._asked[question]
        answer = None if asked.exception() else asked.result()
        if not (isinstance(answer, Answer) and answer.status == 200):
            return
        self._kept[question] = answer
        self._size += len(answer.body)
        # The timer holds only the answer's id, so that an answer that is dropped early is freed.
        asyncio.get_running_loop().call_later(SHARED_FOR, self._expire, question, id(answer))
        while self._size > MAX_SHARED:
            self._drop(next(iter(self._kept)))

    def _expire(self, question: _Question, answer_id: int) -> None:
        if question in self._kept and id(self._kept[question]) == answer_id:
            self._drop(question)

    def _drop(self, question: _Question) -> None:
        self._size -= len(self._kept.pop(question).body)


async def _answer(call: Call, contact: Contact, asked: Awaitable[Outcome]) -> Answer:
    began, call.entry.upstream = monotonic(), contact.client.name
    try:
        outcome = await asked
    finally:
        call.entry.upstream_us += int((monotonic() - began) * 1e6)
    if isinstance(outcome, LinkError) or outcome.status != 200:
        refusal = contact.refusal(outcome)
        note_attempt(call.attempts, call.entry, refusal)
        raise refusal
    note_attempt(call.attempts, call.entry, None)
    return outcome


def _is_final(outcome: Outcome) -> bool:
    """Whether another try would end the same way."""
    return outcome.status < 500 if isinstance(outcome, Answer) else isinstance(outcome, TooLarge)
