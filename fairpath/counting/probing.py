"""Reads each probe from the rows of a log."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl
from numpy.typing import NDArray

from fairpath.contract.stages import Match, Stage
from fairpath.counting.event_states import Kinds, kinds_of
from fairpath.counting.expressions import KeyReader
from fairpath.counting.facets import BAD_DATE, DAY, LAST_DAY, UNFINISHED, UNREADABLE, Answer, Probe
from fairpath.counting.keys import Step
from fairpath.counting.operands import inner_name
from fairpath.counting.states import Reading
from fairpath.matching import NOT_AVAILABLE
from fairpath.values.text import among

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_TRUNCATED = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_NAMED = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


def answered(
    rows: pl.DataFrame, step: Step, test: Match, reader: KeyReader
) -> tuple[Kinds, NDArray[Any]]:
    """The kinds of row that a test tells apart, and each row's Answer."""
    key, reading = step.key(test), Reading(step)
    kinds = kinds_of(rows, [key, key.sibling("stray")] if key.kind == "bounds" else [key], reader)
    return kinds, kinds.of_events(
        pl.when(reading.holds(test))
        .then(Answer.YES.value)
        .when(reading.unreadable(test).is_not_null())
        .then(Answer.UNREADABLE.value)
        .when(reading.is_empty(test) & (test.kind != "present"))
        .then(Answer.EMPTY.value)
        .otherwise(Answer.NO.value)
        .cast(pl.UInt8)
    )


def elapsed(start: pl.Expr, end: pl.Expr, probe: Probe) -> pl.Expr:
    """Null if it never started."""
    assert probe.measure
    span = (end - start).dt.total_microseconds() / (1e6 * _SECONDS[probe.measure.unit])
    ended = pl.when(span < 0).then(UNREADABLE).otherwise(span)
    return pl.when(start.is_not_null()).then(ended.fill_null(UNFINISHED))


@dataclass(frozen=True)
class Prober:
    reader: KeyReader

    @cached_property
    def names(self) -> list[str]:
        """The columns that it gives."""
        plan = self.reader.plan
        probed = [facet.scanned(probe) for facet in plan.facets for probe in facet.probes]
        if not plan.dated_by:
            return probed
        return [*probed, DAY, LAST_DAY] if plan.contract.events else [*probed, DAY]

    @cached_property
    def reads(self) -> list[str]:
        return sorted({inner_name(c) for facet in self.reader.plan.facets for c in facet.columns})

    def moment(self, column: str) -> pl.Expr:
        return self.reader.operands.time(self.reader.operands.column(column))

    def written(self, column: str) -> pl.Expr:
        """Whether a column of numbers or dates holds anything."""
        value = self.reader.operands.column(column)
        if value.kind != "text":
            return value.expr.is_not_null()
        return value.expr.is_not_null() & ~among(value.expr.str.to_lowercase(), NOT_AVAILABLE)

    def unread(self, rows: pl.DataFrame, column: str, read: pl.Series) -> pl.Series:
        """Whether each row has something written where nothing was read."""
        if not read.has_nulls():
            return read.is_null()
        return rows.select(self.written(column)).to_series() & read.is_null()

    def times(self, rows: pl.DataFrame, column: str) -> tuple[pl.Series, pl.Series]:
        """Each row's time, and whether it has one that cannot be read."""
        times = rows.select(self.moment(column)).to_series()
        # A typed column can hold years that no period is named for.
        usable = times.is_between(datetime.min, datetime.max)
        times = pl.select(pl.when(usable).then(times)).to_series()
        return times, self.unread(rows, column, times)

    def period(self, days: pl.Series, unread: pl.Series) -> pl.Series:
        period = self.reader.plan.contract.period
        assert period
        starts = days.dt.truncate(_TRUNCATED[period.every])
        distinct = starts.drop_nulls().unique()
        names = distinct.dt.to_string(_NAMED[period.every])
        named = pl.lit(starts).replace_strict(distinct, names, default=None, return_dtype=pl.String)
        return pl.select(pl.when(unread).then(pl.lit(BAD_DATE)).otherwise(named)).to_series()

    def values(self, rows: pl.DataFrame, probe: Probe) -> pl.Series:
        """For each row on its own."""
        operands, column = self.reader.operands, next(iter(probe.columns), "")
        if probe.test:
            step = Step(Stage.model_construct(name=probe.role), column, probe.test)
            key = step.key(probe.test)
            reader = replace(self.reader, narrowed=[key, key.sibling("stray")])
            return pl.Series(answered(rows, step, probe.test, reader)[1])
        if probe.kind == "text":
            return rows.select(operands.text(operands.column(column))).to_series()
        if probe.kind == "number":
            numbers = rows.select(operands.real(operands.column(column)) + 0.0).to_series()
            odd = numbers.is_infinite().fill_null(False) | self.unread(rows, column, numbers)
            return pl.select(pl.when(odd).then(UNREADABLE).otherwise(numbers)).to_series()
        (start, bad_start), (end, bad_end) = (self.times(rows, c) for c in probe.columns)
        span = elapsed(pl.lit(start), pl.lit(end), probe)
        return pl.select(pl.when(bad_start | bad_end).then(UNREADABLE).otherwise(span)).to_series()

    def of_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For a log with a row for each case."""
        plan, columns = self.reader.plan, {}
        if plan.dated_by:
            times, unread = self.times(rows, plan.dated_by)
            columns[DAY] = times.dt.date()
            periods = self.period(columns[DAY], unread)
        for facet in plan.facets:
            for probe in facet.probes:
                dated = probe.kind == "period"
                columns[facet.scanned(probe)] = periods if dated else self.values(rows, probe)
        return pl.DataFrame(columns)
