"""The events of whole cases, each with its case's number and its place in time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpath.counting.operands import Operand, Operands
from fairpath.counting.scan import flag
from fairpath.matching import NOT_AVAILABLE
from fairpath.values.text import among, match_keys

Places = NDArray[np.intp]

CASE, WHEN = "case", "when"
_IS_NUMBER = "time is a number"


def numbered(frame: pl.DataFrame) -> tuple[Places, Places]:
    """Numbers a frame's distinct rows from 0: each row's number, and each number's first row."""
    lead = frame.with_row_index("row").select(pl.col("row").min().over(frame.columns))
    leads = lead.to_series().to_numpy()
    is_first = leads == np.arange(frame.height)
    return (np.cumsum(is_first) - 1)[leads], np.flatnonzero(is_first)


@dataclass(frozen=True)
class Timeline:
    """Cases are numbered from 0, so a figure for each is an array and needs no join."""

    rows: pl.DataFrame
    """With CASE and WHEN, which is null for an event with no time."""
    case: Places
    size: int
    """How many cases there are."""

    def holds(self, condition: pl.Expr) -> NDArray[np.bool_]:
        """For each event."""
        found = self.rows.with_columns(holds=condition.fill_null(False))["holds"]
        return np.asarray(found.to_numpy(), bool)

    def cases_with(self, events: NDArray[Any]) -> NDArray[np.bool_]:
        """For each case, whether one of these events (a mask, or places) is its own."""
        found = np.zeros(self.size, bool)
        found[self.case[events]] = True
        return found

    def highest(self, codes: NDArray[Any]) -> NDArray[np.uint8]:
        """For each case, the highest of its events' small codes."""
        found = np.zeros(self.size, np.uint8)
        np.maximum.at(found, self.case, codes.astype(np.uint8))
        return found


def timeline(rows: pl.DataFrame, ids: list[str], operands: Operands, time: str) -> Timeline:
    case, firsts = numbered(rows.select(ids))
    rows = _with_times(rows, operands, operands.column(time))
    return Timeline(rows.with_columns(pl.Series(CASE, case)), case, len(firsts))


def _with_times(rows: pl.DataFrame, operands: Operands, time: Operand) -> pl.DataFrame:
    if time.kind in ("number", "answer"):
        # Integers stay so: as floats, nanoseconds and long sequence numbers would tie.
        return rows.with_columns(time.expr.alias(WHEN))
    if time.kind == "time" or "%" in (operands.spellings.format.dates or ""):
        return rows.with_columns(operands.time(time).alias(WHEN))
    rows = rows.with_columns(time.expr.alias(WHEN))
    rows = rows.with_columns(
        pl.col(WHEN).str.contains(r"^-?[0-9]+([.,][0-9]+)?$").alias(_IS_NUMBER)
    )
    operands = replace(operands, schema=rows.schema)
    number = Operand(pl.when(_IS_NUMBER).then(WHEN), "text", time.name)
    date = Operand(pl.when(~pl.col(_IS_NUMBER)).then(WHEN), "text", time.name)
    when = pl.coalesce(operands.time(date).dt.epoch("us"), operands.number(number))
    return rows.with_columns(when.alias(WHEN))


def time_flags(events: Timeline, operands: Operands, time: str) -> dict[str, NDArray[np.bool_]]:
    """The cases whose events cannot all be put in order, by the reason."""
    timeless = np.flatnonzero(events.holds(pl.col(WHEN).is_null()))
    written = match_keys(operands.text(operands.column(time)))
    unread = events.rows[timeless].select(written.is_not_null() & ~among(written, NOT_AVAILABLE))
    mixed = np.zeros(events.size, bool)
    if _IS_NUMBER in events.rows:
        numbers = events.holds(pl.col(_IS_NUMBER))
        dates = events.holds(pl.col(WHEN).is_not_null()) & ~numbers
        mixed = events.cases_with(numbers) & events.cases_with(dates)
    return {
        flag("no_time"): events.cases_with(timeless),
        flag("bad_time"): events.cases_with(timeless[unread.to_series().to_numpy()]),
        flag("mixed_time"): mixed,
    }
