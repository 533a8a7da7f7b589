"""Which build is running. A wheel compiles this module into one library with the call path."""

import sys

from proxy import __version__


def is_compiled() -> bool:
    return not str(sys.modules[__name__].__file__).endswith(".py")


def describe() -> str:
    form = "compiled" if is_compiled() else "interpreted"
    return f"{__version__} ({form}, Python {sys.version.split()[0]})"
