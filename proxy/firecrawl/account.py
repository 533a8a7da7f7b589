"""Questions about the account. Callers share it, so each is told about its own limits instead."""

from abc import abstractmethod
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from proxy.firecrawl.fields import Values
from proxy.firecrawl.operation import ASKS_THE_PROXY, Free, Signature
from proxy.firecrawl.shapes.figures import Figures

# Clients size their pools by `maxConcurrency`, so they need a number even where no limit gives one.
SUGGESTED_SLOTS = 10


class Balance(NamedTuple):
    left: int
    credits: int
    period: tuple[datetime, datetime]


class Load(NamedTuple):
    running: int = 0
    waiting: int = 0
    slots: int = SUGGESTED_SLOTS


class AccountState(NamedTuple):
    """A caller's tightest budget, and its tightest limit on calls at once."""

    balance: Balance | None
    load: Load


class AccountOperation(Free):
    methods = ("GET",)
    effect = ASKS_THE_PROXY
    shape = Figures()
    needs_budget = False

    @abstractmethod
    def answer(self, state: AccountState, form: str) -> Values:
        """A reply in Firecrawl's shape, without its `success` key. `form` is `v2` or `v1`."""

    @cached_property
    def v1_signature(self) -> Signature:
        return replace(self.signature, reply="v1")
