"""An extract or an agent: a job that ends with one answer."""

import math

from proxy import jsontext
from proxy.mock import pages, prices
from proxy.mock.account import Account, timestamp
from proxy.mock.board import Job
from proxy.mock.documents import filler, sample
from proxy.mock.exchange import Call, Rejected, crashed
from proxy.mock.jobs.following import check_id, count_status_call
from proxy.mock.schemas import fetching as schemas
from proxy.mock.schemas.checks import Json
from proxy.mock.web import Place, for_position, words_in

_SECONDS = 0.1
_AGENT_CREDITS = 15


class AnswerJob(Job):
    """Steered by the words of its first URL and of its prompt."""

    def __init__(self, account: Account, kind: str, request: Json) -> None:
        super().__init__(account, kind, request)
        in_url = Place.at(request["urls"][0]).words if request.get("urls") else {}
        self.words = in_url | for_position(words_in(request.get("prompt", "")), 0)
        self.due = self.started + float(self.words.get("slow", _SECONDS))

    @property
    def data(self) -> object:
        if "kb" in self.words:
            return {"text": filler(self.words["kb"])}
        return sample(self.request.get("schema"))

    @property
    def tokens(self) -> int:
        return prices.extract_tokens(len(jsontext.encode(self.data)))

    @property
    def price(self) -> int:
        if self.kind == "extract":
            return prices.extract(self.tokens)
        wanted = int(self.words.get("credits", _AGENT_CREDITS))
        return max(0, int(min(wanted, self.request.get("maxCredits", prices.AGENT_CAP))))

    @property
    def status(self) -> str:
        if self.ended is None:
            return "processing"
        return "failed" if self.is_cancelled or "fail" in self.words else "completed"

    def step(self) -> None:
        self.ended, self.due = self.due, math.inf
        if self.status == "completed":  # A run that fails is free.
            self.bill(self.price)

    def cancel(self) -> None:
        """It is billed for the share of its time that has passed."""
        now = self.account.clock.now()
        if now < self.due:
            self.bill(int(self.price * (now - self.started) / (self.due - self.started)))
        self.is_cancelled, self.ended, self.due = True, now, math.inf


def start_extract(call: Call) -> Json:
    job = AnswerJob(call.account, "extract", call.valid_body(schemas.EXTRACT))
    call.board.schedule(job)
    return {"success": True, "id": job.id, "urlTrace": []}


def start_agent(call: Call) -> Json:
    body = call.valid_body(schemas.AGENT)
    if call.account.self_hosted:  # Agents need a service that only the cloud runs.
        raise crashed()
    pages.refuse_blocked_start(call.account, body.get("urls", []), body)
    job = AnswerJob(call.account, "agent", body)
    call.board.schedule(job)
    return {"success": True, "id": job.id}


def status(call: Call) -> Json:
    job = _find(call)
    job.polls += 1
    state = job.status
    reply = {"success": state != "failed", "status": state, "expiresAt": timestamp(job.expires)}
    if state == "completed":
        reply["data"] = job.data
    elif state == "failed":
        reply["error"] = "The job was cancelled." if job.is_cancelled else "The job failed."
    if state != "processing" and not call.account.self_hosted:
        reply["creditsUsed"] = job.credits
        if (job.kind, state) == ("extract", "completed"):
            reply["tokensUsed"] = job.tokens
    return reply


def cancel_agent(call: Call) -> Json:
    job = _find(call)
    if job.ended is not None:
        raise Rejected(409, "Agent already finished")
    job.cancel()
    return {"success": True}


def _find(call: Call) -> AnswerJob:
    """The route of extracts also finds an agent, but not the other way round."""
    count_status_call(call)
    check_id(call)
    job = call.board.find(call.id, AnswerJob)
    if job is None or (job.kind == "extract" and b"/agent/" in call.request.path.lower()):
        raise Rejected(404, "Job not found")
    return job
