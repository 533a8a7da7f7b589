"""A call, as its limits see it."""

from time import monotonic
from typing import Final, final

from proxy.limits.claim import Claim
from proxy.limits.queue import Waiter

PATIENCE: Final = 10.0


@final
class Applicant:
    """It lasts for the whole call, and takes a reservation for each attempt."""

    __slots__ = (
        "address",
        "admitted",
        "caller",
        "claims",
        "passing_since",
        "patience",
        "team",
        "user",
        "waiter",
        "waiting_since",
    )

    def __init__(
        self, caller: str, team: str | None, address: str, user: str | None = None
    ) -> None:
        self.caller = caller
        self.user = user
        self.team = team
        self.address = address
        self.claims: list[Claim] | None = None  # how its limits last stood, for the headers
        self.admitted: list[Claim] | None = None  # the claims of its last reservation
        # Seconds that it will still wait, over all its attempts, for calls in flight to leave room
        # in a budget. Set it to 0 for a call that should be refused at once.
        self.patience = PATIENCE
        self.passing_since = 0.0  # when the present wait for calls in flight began
        self.waiting_since = 0.0
        self.waiter: Waiter | None = None

    @property
    def is_queued(self) -> bool:
        return self.waiter is not None

    async def wait_in_queue(self) -> bool:
        """After `Full`: wait until the call should ask again.

        False if it has no place to wait, or the process is stopping. Otherwise it keeps its place
        while it asks again, and must `leave_queue` if it ends instead.
        """
        waiter = self.waiter
        if waiter is None:
            return False
        if not waiter.queue.is_closed:
            await waiter.wait()
        if waiter.queue.is_closed:
            self.leave_queue()
        return self.waiter is not None

    def leave_queue(self) -> None:
        if self.waiter is not None:
            self.waiter.queue.leave(self.waiter)
            self.waiter = None

    def stop_waiting(self) -> None:
        """Leave the queue, so that a limit's `wait` starts anew."""
        if self.passing_since:
            self.patience -= monotonic() - self.passing_since
        self.waiting_since = self.passing_since = 0.0
        self.leave_queue()
