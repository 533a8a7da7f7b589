"""`/healthz` and `/readyz`, which both listeners answer to anyone."""

from proxy.policy.model import PROBES
from proxy.wire.messages import Request, Response


def probe(request: Request, path: str, is_ready: bool) -> Response | None:
    if path not in PROBES or request.method not in (b"GET", b"HEAD"):
        return None
    if request.fault and request.fault.status != 503:  # a proxy at capacity is still alive
        return None
    if path == "/readyz" and not is_ready:
        return Response(503, b'{"status":"stopping"}')
    return Response(200, b'{"status":"ok"}')
