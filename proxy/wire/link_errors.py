"""The ways in which an exchange with an upstream can fail."""


class LinkError(Exception):
    """An exchange failed. Its text completes "The upstream ..."."""


class Unreachable(LinkError):
    """Nothing was sent."""


class Dropped(LinkError):
    """The connection died before any byte of a reply."""

    def __str__(self) -> str:
        return "closed the connection without answering"


class Stale(Dropped):
    """It had been used before, so the upstream may have closed it just as we took it."""


class Late(LinkError):
    """The deadline passed."""


class LateToConnect(Unreachable, Late):
    pass


class TooLarge(LinkError):
    pass


class Unwanted(LinkError):
    """Nothing was sent, because by the time there was a connection nobody wanted the reply."""


class NoRoom(LinkError):
    """The proxy, not the upstream, is at fault."""
