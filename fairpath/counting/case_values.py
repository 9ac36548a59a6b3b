"""A case's value of a column that may stand on any of its events."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpath.contract.shapes import Events
from fairpath.counting.expressions import KeyReader
from fairpath.counting.keys import Plan, attribute_key
from fairpath.counting.operands import inner_name
from fairpath.counting.timeline import CASE, WHEN, Timeline
from fairpath.matching import NOT_AVAILABLE, match_key, name_key
from fairpath.values.text import among, as_text, match_keys, trimmed

_NO_ROW = -1

#: For each case: its value, and whether another of its rows says something else.
Described = tuple[pl.Series, NDArray[np.bool_]]


def _meaning_empty(plan: Plan, column: str) -> set[str]:
    """The match keys that say nothing in a column, so conflict with nothing."""
    readers = [a for name, a in plan.traits if attribute_key(name, a).source == column]
    missing = {match_key(value) for attribute in readers for value in attribute.missing}
    return missing if any(not a.bins for a in readers) else missing | NOT_AVAILABLE


@dataclass(frozen=True)
class CaseValues:
    timeline: Timeline
    reader: KeyReader
    events: Events
    _known: dict[str, Described] = field(default_factory=dict)

    def of(self, column: str) -> Described:
        """The earliest value that is not empty. `column` is a name key."""
        if column not in self._known:
            self._known[column] = self._described(column)
        return self._known[column]

    def _described(self, column: str) -> Described:
        line = self.timeline
        values = line.rows[inner_name(column)]
        given = np.flatnonzero(self._has_value(column))
        case, chosen = line.case[given], np.full(line.size, _NO_ROW)
        chosen[case] = given
        # Only cases whose rows differ need putting in order, and they are few.
        differs = (values.gather(given) != values.gather(chosen[case])).to_numpy()
        mixed = given[line.cases_with(given[differs])[case]]
        conflict = np.zeros(line.size, bool)
        if len(mixed):
            rows = line.rows.select(CASE, WHEN, value=values)[mixed]
            earliest = self._earliest(rows.with_columns(row=mixed), column)
            chosen[earliest[CASE].to_numpy()] = earliest["row"].to_numpy()
            conflict[earliest[CASE].to_numpy()] = earliest["conflict"].to_numpy()
        return values.gather(pl.Series(chosen).replace(_NO_ROW, None)), conflict

    def _has_value(self, column: str) -> NDArray[np.bool_]:
        """For each event. Trimming the few distinct spellings is much faster than every row."""
        name, read = inner_name(column), self.reader.operands.column(column)
        if read.kind != "text":
            return self.timeline.holds(read.expr.is_not_null())
        blanks = self.timeline.rows.select(pl.col(name).unique()).filter(read.expr.is_null())
        return self.timeline.holds(~pl.col(name).is_in(blanks[name].drop_nulls().implode()))

    def _earliest(self, rows: pl.DataFrame, column: str) -> pl.DataFrame:
        empty, key = _meaning_empty(self.reader.plan, column), pl.col("key")
        return (
            rows.with_columns(
                key=match_keys(trimmed(as_text(pl.col("value"), rows["value"].dtype)))
            )
            # Even where NA could be a group, beside another value it is likelier to be a filler.
            .with_columns(empty=among(key, empty), filler=among(key, NOT_AVAILABLE))
            .sort("empty", "filler", WHEN, "value")
            .group_by(CASE)
            .agg(pl.col("row").first(), conflict=key.filter(~pl.col("empty")).n_unique() > 1)
        )

    def filled(self, columns: Iterable[str]) -> pl.DataFrame:
        """The events, with the empty cells of these columns filled from their case."""
        operands, events = self.reader.operands, self.events
        # These describe one event: a blank outcome must not borrow another activity's.
        own = {name_key(c) for c in (events.activity, events.time, events.outcome) if c}
        return self.timeline.rows.with_columns(
            pl.when(operands.filled(operands.column(column)).expr.is_not_null())
            .then(inner_name(column))
            .otherwise(self.of(column)[0].gather(self.timeline.case))
            for column in sorted(set(map(name_key, columns)) - own)
        )
