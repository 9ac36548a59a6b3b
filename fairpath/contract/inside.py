"""What is looked at across stages: measures, appeals and time."""

import calendar
import contextlib
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fairpath.contract.base import Number, Part, Text
from fairpath.contract.stages import YesNo

Every = Literal["day", "week", "month", "quarter", "year"]
Unit = Literal["seconds", "minutes", "hours", "days", "weeks"]


def _plural(given: object) -> object:
    return given.lower().removesuffix("s") + "s" if isinstance(given, str) else given


class Measure(Part):
    """A number for each case, or the time between two moments of it."""

    name: Text
    column: Text | None = None
    """Default: the measure's name."""
    from_: Text | None = Field(default=None, alias="from")
    """The column that holds the start; in an event log, the activity."""
    to: Text | None = None
    """The same, for the end."""
    unit: Annotated[Unit, BeforeValidator(_plural)] = "days"
    after: Text | None = None
    """The stage that cases must have gone on from. Default: every case."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.from_ is None) != (self.to is None):
            raise ValueError("needs both `from` and `to`.")
        if self.from_ and self.column:
            raise ValueError("has both `column` and `from`. Keep one.")
        if not self.from_ and self.unit != "days":
            raise ValueError("has a `unit`, which is for a time. Add `from` and `to`.")
        return self


NamedMeasure = Annotated[
    Measure,
    BeforeValidator(
        lambda given: given if isinstance(given, Mapping | Part | list) else {"name": given},
        json_schema_input_type=Measure | str,
    ),
]


class Appeals(Part):
    """Who asked for a decision to be looked at again, and who won."""

    filed: YesNo
    overturned: YesNo


def first_day(period: str) -> date:
    """Of a period written as 2026, 2026-Q1, 2026-03, 2026-W09 or 2026-03-01."""
    with contextlib.suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})-Q([1-4])", period):
            return date(int(found[1]), 3 * int(found[2]) - 2, 1)
        if found := re.fullmatch(r"(\d{4})-W(\d\d)", period):
            return date.fromisocalendar(int(found[1]), int(found[2]), 1)
        if found := re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", period):
            return date(*(int(part or 1) for part in found.groups()))
    raise ValueError("is no period. Write it as 2026, 2026-Q1, 2026-03, 2026-W09 or 2026-03-01.")


def last_day(period: str) -> date:
    start = first_day(period)
    if "W" in period:
        return date.fromordinal(min(start.toordinal() + 6, date.max.toordinal()))
    if period.count("-") == 2:
        return start
    month = start.month + 2 if "Q" in period else start.month if "-" in period else 12
    return date(start.year, month, calendar.monthrange(start.year, month)[1])


def _period(text: str) -> str:
    first_day(text)
    return text


_PeriodName = Annotated[Text, AfterValidator(_period)]


class Baseline(Part):
    """The periods that later ones are held against, both ends included."""

    from_: _PeriodName = Field(alias="from")
    to: _PeriodName

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if first_day(self.from_) > last_day(self.to):
            raise ValueError("ends before it starts. Swap `from` and `to`.")
        return self

    def holds(self, period: str) -> bool:
        """Whether a period starts in this span."""
        return first_day(self.from_) <= first_day(period) <= last_day(self.to)


class Period(Part):
    """How cases are dated. It adds the table `trend`."""

    column: Text
    """In an event log, a case's date is the earliest on its events."""
    every: Every = "month"
    baseline: Baseline | None = None
    """Default: all the earlier periods."""
    min_shift: Annotated[Number, Field(ge=0)] = Decimal("0.05")
    """How far a ratio must move from its baseline to count as shifted."""
