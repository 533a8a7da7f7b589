"""The end user for whom a service calls. Only a key with `users: true` is believed."""

from typing import Any

from proxy.auth.caller import Caller
from proxy.errors import Refusal
from proxy.wire.messages import REPEAT, Request

HEADER = b"x-firescreen-user"
MAX_LENGTH = 256

_WANTED = f"must be one name of at most {MAX_LENGTH} printable characters"
# Python does not call these spaces and joiners printable, but Japanese and Persian names have them.
_PART_OF_NAMES = dict.fromkeys(map(ord, "\u00a0\u3000\u200c\u200d"))


def from_header(service: Caller, request: Request) -> Caller:
    given = request.headers.get(HEADER)
    if not given:
        return service
    try:
        [name] = {each.decode() for each in given.split(REPEAT)}
    except ValueError:
        name = None
    if name is None or not _is_name(name):
        raise Refusal("BAD_REQUEST", f"X-Firescreen-User {_WANTED}, in UTF-8", rule="user")
    return service.for_user(name) if name else service


def from_body(service: Caller, name: Any) -> Caller:
    """`name` is a REST body's `user`. A tool's arguments never count, as a model writes them."""
    if name is None or name == "":
        return service
    if type(name) is int:
        name = str(name)
    if type(name) is not str or not _is_name(name):
        raise Refusal("INVALID_VALUE", f"user {_WANTED}", rule="user", path=("user",))
    return service.for_user(name)


def _is_name(text: str) -> bool:
    if len(text) > MAX_LENGTH:
        return False
    return text.isprintable() or text.translate(_PART_OF_NAMES).isprintable()
