"""What an audit line says of the shadow policy."""

from msgspec import Struct


class ShadowVerdict(Struct, gc=False, omit_defaults=True):
    """How the shadow policy would have treated a call otherwise. It holds no text of a caller's."""

    policy: str
    code: str | None = None  # it would have refused the call, by `rule`
    rule: str | None = None
    admitted: bool = False  # it would have let in a call that was refused
    changed: str | None = None  # the fields that it would have sent otherwise
    removed: int = 0  # hits that were returned, and that it would have removed
    kept: int = 0  # hits that were removed, and that it would have returned
