"""Asking how a job stands, and working out what it has spent."""

from contextlib import suppress

from proxy.errors import Refusal
from proxy.firecrawl.complaints import is_firecrawls
from proxy.firecrawl.shapes.failures import FAILURES
from proxy.firecrawl.shapes.status import Status
from proxy.gateway.jobs.contact import KINDS, Contact
from proxy.limits.job import Job
from proxy.wire.link import Answer
from proxy.wire.link_errors import LinkError

_PAST_THE_END = 10**9  # a `skip` that gives the figures, and no page


class Tally:
    """Pages are fetched only while the upstream gives no total, and then each one once."""

    def __init__(self, job: Job) -> None:
        self._job, self._shape = job, KINDS[job.operation].shape
        self._reads_pages = job.pages_read is not None
        self.misses = 0  # answers in a row in which Firecrawl did not know the job

    async def update(self, contact: Contact) -> Status | None:
        """Bring the job's `spent` up to date. None if the upstream gives no status."""
        while True:
            skip = (self._job.pages_read or 0) if self._reads_pages else _PAST_THE_END
            query = f"?skip={skip}" if self._shape.has_groups else ""
            status = self._read(await contact.ask("GET", self._job, query))
            if status is None or not self._add_up(status, skip):
                return status

    async def count_failures(self, contact: Contact) -> None:
        """Call it at the end. Failed pages use up a crawl's `limit`, but no status counts them."""
        job = self._job
        if job.status == "completed" and 0 < job.completed < (job.bound or 0):
            with suppress(LinkError, Refusal):
                if (answer := await contact.ask("GET", job, "/errors")).status == 200:
                    job.failed = len(FAILURES.read(answer.body).groups["errors"])

    def _read(self, answer: Answer) -> Status | None:
        if answer.status == 200:
            self.misses = 0
            return self._shape.read_status(answer.body)
        self.misses += answer.status == 404 and is_firecrawls(answer.body)
        return None

    def _add_up(self, status: Status, skip: int) -> bool:
        """Returns whether finished pages are still to be counted."""
        job, reply, total = self._job, status.reply, status.reply.credits
        if not self._shape.has_groups:  # A failed run is refunded, so this figure may fall.
            job.spent = job.spent if total is None else total
            return False
        if self._reads_pages:
            reported, after = reply.page_credits(), status.skip_after(skip)
            listed = -(-reply.hits * job.list_price // job.most_pages)
            job.page_credits += listed if reported is None else reported
            job.pages_read = after or skip + reply.hits
            has_more = after is not None
        else:
            has_more = status.completed > (job.pages_read or 0)
        job.spent = max(job.spent, job.unreported + (job.page_credits if total is None else total))
        self._reads_pages = total is None
        return self._reads_pages and has_more
