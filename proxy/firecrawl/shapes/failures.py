"""The list of a job's pages that failed, or that robots.txt forbids."""

from typing import Final, final

import msgspec

from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import FailuresEnvelope, Hit
from proxy.firecrawl.shapes.reply import Reply, parse, tidy_hits
from proxy.firecrawl.shapes.shape import Rewrite, Shape

_decoder: Final = msgspec.json.Decoder(FailuresEnvelope)


@final
class Failures(Shape):
    def __init__(self) -> None:
        super().__init__("failed pages", has_urls=True, has_groups=True)

    def read(self, body: bytes) -> Reply:
        body, found, _ = parse(body, _decoder, lambda envelope: tidy_hits(envelope.get("errors")))
        groups = {"errors": found.errors, "robotsBlocked": [*map(Hit, found.robots_blocked)]}
        return Reply(body, groups, sum(map(len, groups.values())), None)

    def groups_in(self, envelope: Values) -> Values:
        return envelope

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        """The reply holds no text of a page, so there is nothing to rewrite."""


FAILURES: Final = Failures()
