"""The sections for top-ups and alerts."""

import re
from typing import Annotated, Any

from pydantic import Field

from proxy.policy.source import scalars as s
from proxy.policy.source.section import Section
from proxy.policy.syntax import Syntax


def _percent(text: str) -> int:
    if not (match := re.fullmatch(r"(100|[1-9][0-9]?) ?%?", text)):
        raise ValueError("is not a percentage; write a whole number from 1 to 100")
    return int(match[1])


_Percent: Any = s.written_as(Syntax(_percent, ("integer", "string")))


class TopUpSection(Section):
    REQUIRED = ("credits", "expires")

    credits: s.Size = 0
    """How many are added to the holder's figure."""
    expires: s.Moment = 0
    """When they are taken off again, such as 2031-02-01."""


class AlertsSection(Section):
    REQUIRED = ("url",)

    url: s.ExactUrl = ""
    """Where each alert is posted as JSON, such as a Slack webhook."""
    # `at` is also a method of every section.
    percents: Annotated[tuple[_Percent, ...], s.Several()] = Field(
        (80, 100),
        alias="at",
        description="The percentages of a budget, from 1 to 100, at which an alert is sent.",
    )
