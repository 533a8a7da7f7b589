"""Keeping web pages out. A browser says where a request comes from, and a page cannot lie."""

from urllib.parse import urlsplit

from proxy.address import is_loopback
from proxy.errors import Refusal
from proxy.policy.model import Policy
from proxy.wire.messages import Request

_EXPOSED = (
    "WWW-Authenticate, Retry-After, X-Request-Id, X-Cache, X-Credits-Remaining, X-RateLimit-Limit,"
    " X-RateLimit-Remaining, X-RateLimit-Reset, X-Firescreen-Changed, X-Firescreen-Removed"
)
PREFLIGHT = (
    "Access-Control-Allow-Methods: GET, POST, DELETE\r\n"
    "Access-Control-Allow-Headers: Authorization, *\r\n"
    "Access-Control-Max-Age: 600\r\n"
)


def check_origin(request: Request, policy: Policy) -> str:
    """The CORS headers for an allowed origin. A foreign one is refused."""
    origin = request.headers.get(b"origin", b"").decode("latin-1").lower()
    if origin in policy.allowed_origins:
        return (
            f"Access-Control-Allow-Origin: {origin}\r\n"
            f"Access-Control-Expose-Headers: {_EXPOSED}\r\nVary: Origin\r\n"
        )
    host = _host(request)
    is_own = origin == _origin_of(policy.public_url) or (
        origin.partition("://")[2] == host and is_loopback(_hostname(host))
    )
    if is_cross_site(request) or (b"origin" in request.headers and not is_own):
        message = "A web page may not call this proxy, unless its origin is in allowed_origins"
        raise Refusal("FORBIDDEN", message, rule="allowed_origins")
    return ""


def is_cross_site(request: Request) -> bool:
    """`same-site` counts too, since it is what a page on another port of localhost sends."""
    return request.headers.get(b"sec-fetch-site", b"").lower() in (b"cross-site", b"same-site")


def check_host(request: Request, public_url: str | None) -> None:
    """A page can point its own name at 127.0.0.1 (DNS rebinding), but it cannot change Host."""
    peer, host = request.peer, request.headers[b"host"]
    if not peer.on_loopback or host == peer.local_host:
        return
    name = _hostname(_host(request))
    if not name or is_loopback(name):
        peer.local_host = host
    elif not public_url or name.strip("[]") != urlsplit(public_url).hostname:
        message = "Without a credential, Host must be localhost or the host of public_url"
        raise Refusal("FORBIDDEN", message, rule="host")


def _host(request: Request) -> str:
    return request.headers[b"host"].decode("latin-1").lower()


def _hostname(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return name if colon and port.isdecimal() else host


def _origin_of(url: str | None) -> str | None:
    return url and "/".join(url.split("/")[:3])
