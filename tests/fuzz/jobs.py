"""The targets that take a job through the whole proxy. It must be settled in the end."""

import itertools
from ipaddress import ip_address

from tests.fuzz.job_replies import ENDED, MOST_ANSWERS
from tests.fuzz.replies import body_of, statuses_of
from tests.fuzz.seeds import get, post

_STARTS = {
    "/v2/crawl": b'{"url": "https://a.test/"}',
    "/v2/batch/scrape": b'{"urls": ["https://a.test/", "https://denied.test/"]}',
    "/v2/agent": b'{"prompt": "p", "maxCredits": 9}',
}
_STARTED = b'{"success": true, "id": "NEW"}'

_numbers = itertools.count()


def starts(rig, data):
    """The body of the 200 that answers a start. The word NEW in it becomes a fresh id."""
    with _Caller(rig) as caller:
        for path in _STARTS:
            if id := caller.start(path, data):
                assert caller.ask(get(f"{path}/{id}", caller.lines), [])[0] == 200


def ends(rig, data):
    """The body of a status that the follower reads. What it learns goes into the store."""
    with _Caller(rig) as caller:
        caller.start("/v2/crawl")
        rig.look_at_jobs(_script([data] * MOST_ANSWERS))


def ok(body):
    return [b"HTTP/1.1 200 OK\r\n\r\n" + (body if type(body) is bytes else body.encode())]


def _script(answers):
    """These bodies in turn, and after them the job has ended."""
    left = iter(answers)
    return lambda request: ok(next(left, ENDED))


class _Caller:
    """Each has an address of its own, and so a whole budget."""

    def __init__(self, rig):
        self._rig = rig
        self._headers = {"X-Forwarded-For": ip_address("10.0.0.0") + next(_numbers)}
        self.lines = "X-Forwarded-For: {X-Forwarded-For}\r\n".format_map(self._headers)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self._rig.end_jobs(_script([]))

    def ask(self, request, answers):
        written = self._rig.exchange([request], _script(answers))
        [status] = statuses_of(written)
        return status, body_of(written[0])

    def start(self, path, answer=_STARTED):
        """The job's id, if it has started."""
        fresh = answer.replace(b"NEW", b"job-%d" % next(_numbers))
        status, body = self.ask(post(path, _STARTS[path], self._headers), [fresh])
        assert status == 200 or (status == 504 and answer != _STARTED), body
        return body.get("id")
