"""What a job may change from run to run, without changing its contract."""

import contextlib
import re
from dataclasses import dataclass
from datetime import date
from numbers import Integral
from typing import Any

import polars as pl

from fairpath import limits
from fairpath.errors import ContractError
from fairpath.wording import quoted


@dataclass(frozen=True)
class Window:
    """Both days are included."""

    since: date | None = None
    until: date | None = None
    expected_cases: int | None = None

    @classmethod
    def of(cls, since: Any, until: Any, expected_cases: Any) -> "Window":
        first, last = _day("since", since), _day("until", until)
        if first and last and first > last:
            raise ContractError(f"since, {first}, is after until, {last}. Swap them.")
        if expected_cases is None:
            return cls(first, last)
        whole = isinstance(expected_cases, Integral) and not isinstance(expected_cases, bool)
        if not whole or not 1 <= int(expected_cases) <= limits.CASES:
            raise ContractError("expected_cases must be a whole number from 1 to 10^15.")
        return cls(first, last, int(expected_cases))

    @property
    def has_dates(self) -> bool:
        return bool(self.since or self.until)

    def keeps(self, day: pl.Expr, written: pl.Expr) -> pl.Expr:
        """Null where there is no date. One that cannot be read is kept, to stop the audit."""
        inside = day.is_between(self.since or date.min, self.until or date.max)
        return inside.fill_null(pl.when(written).then(True))

    def as_data(self) -> dict[str, Any]:
        if self == EVERYTHING:
            return {}
        since, until = (day and day.isoformat() for day in (self.since, self.until))
        return {"since": since, "until": until, "expected_cases": self.expected_cases}


EVERYTHING = Window()


def _day(name: str, given: Any) -> date | None:
    if given is None:
        return None
    written = given.isoformat()[:10] if isinstance(given, date) else str(given)
    # Python would take a week, such as 2026-W09, for its Monday.
    if re.fullmatch("[0-9-]+", written):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(written)
    raise ContractError(f"{name}, {quoted(given)}, is no day. Write it as 2026-01-31.")
