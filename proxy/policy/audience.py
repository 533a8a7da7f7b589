"""Resources and audiences, as OAuth compares and publishes them."""

import re
from urllib.parse import urlsplit

from proxy.policy.model import WELL_KNOWN

_URL = re.compile(r"(https?://[^/]*)(.*)", re.IGNORECASE | re.DOTALL)


def canonical(audience: str) -> str:
    """A URL's scheme and host have no letter case, and a route ignores a trailing slash."""
    url = _URL.fullmatch(audience)
    return url[1].lower() + url[2].rstrip("/") if url else audience


def metadata_url(resource: str) -> str:
    """The well-known name goes between the host and the path (RFC 9728, 3.1)."""
    url = urlsplit(resource)
    return f"{url.scheme}://{url.netloc}{WELL_KNOWN}{url.path}"
