"""The timeouts inside a request."""

from typing import Final

from proxy.errors import Refusal
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.page_options import MIN_TIMEOUT

USUAL: Final = 60_000  # milliseconds that Firecrawl documents as its default
MAX_MARGIN: Final = 5.0  # seconds for its answer to reach us


def give_timeout(options: Values, seconds: float, changes: Changes) -> None:
    """For a scrape or a map. With no `timeout`, Firecrawl's code waits for a site without end."""
    if options.get("waitFor", 0) <= USUAL // 2:  # A longer wait is not allowed beside that timeout.
        options.setdefault("timeout", min(USUAL, _most(seconds)))
    end_in_time(options, seconds, changes)


def end_in_time(options: Values, seconds: float, changes: Changes, prefix: str = "") -> None:
    """Have Firecrawl give up before we do.

    It bills nothing for a page that timed out. If we gave up first, we would not know the bill,
    and would have to charge the caller the ceiling.
    """
    most = _most(seconds)
    if options.get("timeout", USUAL) > most:
        if "timeout" in options:
            changes[f"{prefix}timeout"] = "clamped"
        options["timeout"] = most
    if options.get("waitFor", 0) > options.get("timeout", 2 * USUAL) // 2:
        options["waitFor"], changes[f"{prefix}waitFor"] = options["timeout"] // 2, "clamped"


def _most(seconds: float) -> int:
    """The largest `timeout` whose answer reaches us within this many seconds."""
    return max(MIN_TIMEOUT, round(1000 * (seconds - min(MAX_MARGIN, seconds / 10))))


def check_wait(options: Values, prefix: str) -> None:
    if "timeout" in options and options.get("waitFor", 0) > (most := options["timeout"] // 2):
        name = f"{prefix}waitFor"
        message = f"{name} must be at most half of timeout, which is {most}"
        raise Refusal("INVALID_VALUE", message, rule=f"fields.{name}", path=(*name.split("."),))
