"""The list of a job's pages that failed, or that robots.txt forbids."""

import msgspec

from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.decoded import FailuresEnvelope, Hit
from proxy.firecrawl.shapes.layout import Layout, as_json
from proxy.firecrawl.shapes.reply import Reply, parse, tidy_hits
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape

_decoder = msgspec.json.Decoder(FailuresEnvelope)


class Failures(Shape):
    noun = "failed pages"
    has_urls = True
    has_groups = True

    def read(self, body: bytes) -> Reply:
        body, found, _ = parse(body, _decoder, lambda envelope: tidy_hits(envelope.get("errors")))
        groups = {"errors": found.errors, "robotsBlocked": [*map(Hit, found.robots_blocked)]}
        return Reply(body, groups, sum(map(len, groups.values())), None)

    def groups_in(self, envelope: Values) -> Values:
        return envelope

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        """It holds no text of a page."""

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        return as_json(self.envelope(results))


FAILURES = Failures()
