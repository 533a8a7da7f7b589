"""Loaded at every start of the Python that `make compiled` sets up.

Tests, and the processes that they start, have the checkout on their path for the sake of `tests`.
Its `proxy` would then shadow the installed wheel, and the tests would run interpreted.
"""

import sys
from importlib.machinery import PathFinder
from os.path import realpath  # pathlib would slow every start


class Finder:
    def __init__(self, checkout):
        self.checkout = realpath(checkout)

    def find_spec(self, name, path=None, target=None):
        if name != "proxy":
            return None
        # Any other checkout on the path, such as that of an older release, still comes first.
        elsewhere = [folder for folder in sys.path if realpath(folder) != self.checkout]
        return PathFinder.find_spec(name, elsewhere)


def hide(checkout):
    sys.meta_path.insert(0, Finder(checkout))
