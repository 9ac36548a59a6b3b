"""The same counts again, for each period."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from fairpath.contract.model import dated_groupings
from fairpath.counting.facets import PERIOD
from fairpath.counting.tally import merged
from fairpath.names import UNKNOWN_GROUP
from fairpath.paths.trace import PART, Paths, details_of
from fairpath.rollup.counts import Counts
from fairpath.rollup.groups import NO_GROUP, Derived, Groups, Ints
from fairpath.rollup.query import roll_up


@dataclass(frozen=True)
class Periods:
    """A period is like one more column of `within`, but references stay those of the whole."""

    names: list[str]
    """In order of time, with `(unknown)` last if some cases have no date."""
    paths: Paths
    """Its PART is the whole's times the number of periods, plus the period."""
    counts: Counts
    period: Ints
    whole: Ints
    """For each group: its period, and the same group over all periods."""

    @property
    def dated(self) -> int:
        """How many periods there are in time."""
        return len(self.names) - (UNKNOWN_GROUP in self.names)


def by_period(paths: Paths, whole: Counts) -> Periods:
    facet = next(facet for facet in paths.plan.facets if facet.kind == PERIOD)
    rows, period = paths.facets[facet.name], pl.col(facet.probes[0].name).fill_null(UNKNOWN_GROUP)
    names = sorted(set(rows.select(period).to_series()), key=lambda n: (n == UNKNOWN_GROUP, n))
    place = period.cast(pl.Enum(names)).to_physical().cast(pl.Int64)
    idle = [pl.lit(0, pl.Int64).alias(name) for name in paths.cells.columns if name not in rows]
    rows = rows.with_columns(*idle, pl.col(PART) * len(names) + place)
    periods = pl.DataFrame({PERIOD: names})
    split = replace(
        paths,
        cells=merged(rows.select(paths.cells.columns)),
        details=details_of(rows, paths.cells.columns, paths.plan),
        parts=paths.parts.join(periods, how="cross", maintain_order="left_right")
        if paths.parts.width
        else periods,
    )
    counts = roll_up(split, dated_groupings(paths.plan.contract))
    groups = counts.groups
    part, at = np.divmod(groups.part, len(names))
    keys = np.column_stack([whole.groups.part, whole.groups.codes]).tolist()
    known = {tuple(key): group for group, key in enumerate(keys)}
    same = np.array([known[tuple(key)] for key in np.column_stack([part, groups.codes]).tolist()])
    # One row more, which stands for NO_GROUP.
    found = np.full((len(whole.groups) + 1, len(names)), NO_GROUP)
    found[same, at] = np.arange(len(groups))
    own = (getattr(groups, field.name) for field in fields(Groups))
    derived = Derived(*own, references=found[whole.groups.reference[same], at])  # type: ignore[misc]
    return Periods(names, split, replace(counts, groups=derived), at, same)
