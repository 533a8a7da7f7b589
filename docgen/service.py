"""What a running proxy answers and reports, and the fixed limits that it keeps."""

from docgen.markdown import code, table
from proxy import jsontext, urls
from proxy.admin.metric_names import METRICS, PREFIX
from proxy.errors import CODES
from proxy.gateway import room
from proxy.surfaces.mcp import server as mcp
from proxy.wire import capacity, connection, link, messages, reader
from proxy.wire.connection import Phase

_PHASES = {
    Phase.HEAD: "Sending a request's head. The first one includes the TLS handshake",
    Phase.BODY: "Sending a request's body",
    Phase.WRITE: "Reading a reply",
    Phase.IDLE: "Idling between requests. Keep a load balancer's idle timeout below this",
    Phase.LINGER: "Sending more after the last reply",
}


def errors() -> str:
    rows = ((status, code(name), cause) for name, (status, cause) in CODES.items())
    return table(("Status", "`code`", "Cause"), rows)


def metrics() -> str:
    rows = (
        (code(PREFIX + name), code(*labels.split()), about)
        for name, (labels, about) in METRICS.items()
    )
    return table(("Metric", "Labels", "Meaning"), rows)


def sizes() -> str:
    rows = [
        ("A request's line and headers", _bytes(messages.MAX_HEAD), "431, or 414 for a long URL"),
        ("Header names in a request", reader.MAX_HEADERS, 431),
        ("A request's body", _bytes(messages.MAX_BODY), 413),
        ("Levels of JSON in a request", jsontext.MAX_NESTING, 400),
        ("Characters in a `url` field", f"{urls.MAX_URL:,}", 400),
        ("An upstream's reply", _bytes(link.MAX_REPLY), 502),
        ("Its headers", _bytes(link.MAX_REPLY_HEAD), 502),
        ("JSON objects in it", f"{room.MAX_OBJECTS:,}", 502),
        ("A reply for a tool, unless `max_chars` cuts it", _bytes(mcp.MAX_RESULT), "`TOO_LARGE`"),
        ("The answers in an MCP batch", _bytes(mcp.MAX_BATCH_BYTES), "`TOO_LARGE` for the rest"),
        ("Calls in flight ([fewer with TLS](#large-calls))", f"{capacity.MAX_CALLS:,}", 503),
        ("Bodies on their way in, and unread small replies", _bytes(capacity.MAX_BUFFERED), 503),
    ]
    return table(("What", "Limit", "Beyond it"), rows)


def deadlines() -> str:
    rows = ((_PHASES[phase], seconds) for phase, seconds in connection.DEADLINES.items())
    return table(("The caller is", "Seconds"), rows)


def _bytes(size: int) -> str:
    return f"{size / (1 << 20):g} MiB" if size >= 1 << 20 else f"{size / 1024:g} KiB"
