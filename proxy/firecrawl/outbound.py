"""The request that goes to Firecrawl, built from checked values alone."""

from functools import lru_cache
from urllib.parse import quote_from_bytes

from proxy import jsontext
from proxy.firecrawl.catalogue import SEARCH, V1_PATH, Values
from proxy.firecrawl.tools import Signature

# Without `sources`, Firecrawl may add some of its own.
_WEB = [{"type": "web"}]


def complete(signature: Signature, values: Values, api: str, omit: frozenset[str]) -> Values:
    """Everything that one upstream is sent."""
    sent = values.copy()
    if signature.operation is SEARCH:
        if api == "v1":
            _spell_for_v1(sent)
        elif "sources" not in sent:
            sent["sources"] = _WEB
        if "includeDomains" in sent and "includeDomains" not in omit:
            sent.pop("excludeDomains", None)  # Firecrawl refuses the two together
    if "origin" not in sent:
        sent["origin"] = "firescreen"
    for name in omit:
        sent.pop(name, None)
    return sent


def encode(signature: Signature, sent: Values, api: str) -> tuple[str, bytes]:
    """The target and the body."""
    operation = signature.operation
    if signature.method == "POST":
        path = V1_PATH if api == "v1" and operation is SEARCH else operation.path
        return path, jsontext.encode(sent)
    path = operation.path.replace("{id}", _quote(sent["id"])) if "id" in sent else operation.path
    pairs = [
        f"{_quote_name(name)}={_quote(item)}"
        for name, value in sent.items()
        for item in (value if type(value) is list else [value])
        if name != "id"
    ]
    return f"{path}?{'&'.join(pairs)}" if pairs else path, b""


def _quote(value: object) -> str:
    return quote_from_bytes(value.encode() if type(value) is str else jsontext.encode(value), b"")


_quote_name = lru_cache(_quote)


def _spell_for_v1(sent: Values) -> None:
    options = sent.get("scrapeOptions", {})
    if "formats" in options:
        names = [
            each["type"] + ("@fullPage" if each.get("fullPage") else "")
            for each in options["formats"]
        ]
        sent["scrapeOptions"] = options | {"formats": names}
