"""Delivering the outbox, oldest first. The store lets one replica at a time do it."""

import asyncio
import logging
from typing import TYPE_CHECKING

from proxy import __version__
from proxy.limits.store import LONGEST_HOLD, Store

if TYPE_CHECKING:
    import httpx

log = logging.getLogger(__name__)

TIMEOUT = 10.0
HOLD = 2 * TIMEOUT  # After this long, another replica takes over from one that died.


class Courier:
    def __init__(self, store: Store) -> None:
        self.owed = 0  # alerts in the outbox, when it was last read
        self.failures = 0  # deliveries in a row that failed in this process
        self._store = store
        self._client: httpx.AsyncClient | None = None
        self._sent: str | None = None  # delivered, but the store has not heard of that yet

    async def deliver_one(self, url: str) -> bool:
        """Whether an alert was delivered, so that the next may follow at once."""
        if self._sent is None:
            self.owed, message = await self._store.take_alert(HOLD)
            if not self.owed:
                self.failures = 0
            if message is None:
                return False
            if problem := await self._post(url, message):
                if not self.failures:
                    log.warning("an alert was not delivered, and will be tried again: %s", problem)
                pause = min(2.0 ** min(self.failures, 10), LONGEST_HOLD)
                self.failures += 1
                await self._store.release_alerts(None, pause)
                return False
            if self.failures:
                log.info("alerts are delivered again")
            self._sent, self.failures = message, 0
        await self._store.release_alerts(self._sent, 0)
        self._sent = None
        return True

    async def close(self) -> None:
        if self._client is not None:
            await self._client.aclose()

    async def _post(self, url: str, message: str) -> str | None:
        """None on success, or else what went wrong. That never quotes the URL, a secret."""
        try:
            self._client = self._client or await asyncio.to_thread(_new_client)
            # The reply's body is left unread, so it cannot be too large or too slow.
            async with (
                asyncio.timeout(TIMEOUT),
                self._client.stream("POST", url, content=message) as reply,
            ):
                return None if reply.is_success else f"the receiver answered {reply.status_code}"
        except Exception as error:  # whatever it is, its text may quote the URL
            return f"the receiver cannot be reached ({type(error).__name__})"


def _new_client() -> "httpx.AsyncClient":
    """Importing httpx and loading certificates is slow, so call this in a thread, when needed."""
    import httpx

    headers = {"Content-Type": "application/json", "User-Agent": f"firescreen/{__version__}"}
    return httpx.AsyncClient(headers=headers, timeout=None)
