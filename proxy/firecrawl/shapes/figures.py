"""A reply that holds a few figures, and nothing from any site."""

from typing import final

from proxy.firecrawl.fields import Values
from proxy.firecrawl.shapes.layout import Layout, as_json
from proxy.firecrawl.shapes.reply import Reply
from proxy.firecrawl.shapes.shape import Results, Rewrite, Shape


@final
class Figures(Shape):
    def __init__(self) -> None:
        super().__init__("figures", has_urls=False, has_groups=False, forms=("v2", "v1"))

    def read(self, body: bytes) -> Reply:
        return Reply(body, {}, 1, None)

    def groups_in(self, envelope: Values) -> Values:
        return {}

    def rewrite(self, envelope: Values, reply: Reply, rewrite: Rewrite) -> None:
        """The reply holds no text of a page, so there is nothing to rewrite."""

    def lay_out(self, results: Results, values: Values, form: str) -> Layout:
        envelope = self.envelope(results)
        del envelope["success"]
        return as_json(envelope.get("data", envelope))
