"""`map`: the URLs of a site."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from proxy.firecrawl import spellings, timing
from proxy.firecrawl.fields import (
    ATTRIBUTION,
    Changes,
    Values,
    amount,
    essential,
    flag,
    hit_count,
    option,
)
from proxy.firecrawl.kinds import TEXT, URL
from proxy.firecrawl.operation import FETCHES, Api, Operation, Signature, Terms
from proxy.firecrawl.page_options import REQUEST_OPTIONS
from proxy.firecrawl.page_prices import scan_price
from proxy.firecrawl.scope import SCOPE
from proxy.firecrawl.shapes.links import Links
from proxy.firecrawl.shapes.reply import Reply

_PRICE = 1

_FIELDS = {
    "url": essential(URL, "The site, or the part of it, to list.", is_audited=True),
    "search": option(TEXT, "Puts the links that match these words first."),
    "limit": hit_count(5000, 200_000, "Links to return.", binds="max"),
    "includeSubdomains": flag(True, "Also list its subdomains.", only_shapes=True),
    "ignoreQueryParameters": flag(True, "Leave out query strings.", only_shapes=True),
    "filterByPath": flag(True),
    "useIndex": flag(True),
    "ignoreCache": flag(False),
    "timeout": amount(None, "Milliseconds allowed.", least=1, only_shapes=True),
    **SCOPE,
    **REQUEST_OPTIONS,
    **ATTRIBUTION,
}


class Map(Operation):
    name = "map"
    about = "List the URLs of a site. Use it to find the right page before you read one."
    methods = ("POST",)
    apis = {"v2": Api("/v2/map", _FIELDS)}
    effect = FETCHES
    shape = Links()
    forgives_defaults = True

    def list_price(self, sent: Values, api: str) -> int:
        return _PRICE + scan_price(sent) * int(sent.get("limit", _FIELDS["limit"].default))

    def ceiling(self, sent: Values, api: str) -> int | None:
        return None  # Firecrawl bills some media sites by the link, and does not say which

    def cost(self, sent: Values, reply: Reply) -> int:
        return _PRICE + scan_price(sent) * reply.hits

    def may_keep(self, values: Values) -> bool:
        return not values.get("headers")

    def max_age(self, values: Values) -> float:
        return 0 if values.get("ignoreCache") else math.inf

    def bound(self, sent: Values, api: str, terms: Terms, changes: Changes) -> Values:
        timing.give_timeout(sent, terms.seconds, changes)
        return sent

    def tools(self) -> Mapping[str, Signature]:
        return {"firecrawl_map": self.signature}

    @cached_property
    def v1_signature(self) -> Signature:
        sitemap = replace(SCOPE["sitemap"], spelt_in=("ignoreSitemap", "sitemapOnly"))
        fields = _FIELDS | {"sitemap": sitemap}
        return replace(self.signature, fields=fields, repair=_from_v1, reply="v1")


def _from_v1(arguments: Values, ruled: Collection[str]) -> Values:
    return spellings.sitemap_from_v1(arguments)
