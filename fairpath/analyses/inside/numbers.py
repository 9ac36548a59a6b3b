"""A facet's numbers as histograms, and the summaries that are taken from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpath.analyses.inside.shares import yardsticks
from fairpath.analyses.table import Figures, beside
from fairpath.counting.tally import TOTAL
from fairpath.rollup.breakdown import Breakdown, Located
from fairpath.rollup.groups import Bools, Ints
from fairpath.stats import summaries
from fairpath.stats.rates import Floats, quietly
from fairpath.stats.summaries import Estimate
from fairpath.values.grid import resolution

#: With no more values than this, a mean and its interval tell how many cases have each.
SOLVABLE_VALUES = 3


@dataclass(frozen=True)
class Numbers:
    located: Located
    grid: int | None
    """None if the numbers are exact."""
    wanted: Bools
    """The rows that are asked about."""

    @cached_property
    def written(self) -> Floats:
        """For each row. NaN where empty."""
        return self.located.rows[self.located.facet.probes[0].name].to_numpy()

    @cached_property
    def given(self) -> Bools:
        return np.asarray(np.isfinite(self.written) & self.wanted)

    @cached_property
    def points(self) -> Floats:
        return np.unique(self.written[self.given])

    @cached_property
    def place(self) -> Ints:
        """For each row, its place in `points`; 0 if it has none."""
        return np.where(self.given, np.searchsorted(self.points, self.written), 0)

    @property
    def resolution(self) -> float:
        return 0.0 if self.grid is None else resolution(self.grid)

    def _summed(self, weights: NDArray[Any], rows: Bools | bool) -> NDArray[Any]:
        size = len(self.points)
        return self.located.histogram(self.place, max(size, 1), weights * (self.given & rows))[
            :, :size
        ]

    def histogram(self, rows: Bools | bool = True) -> Ints:
        return self._summed(self.located.cases, rows)

    @quietly
    def values(self, rows: Bools | bool = True) -> Floats:
        """For each group and point, the mean of the numbers there."""
        if self.grid is None:
            return np.broadcast_to(self.points, (len(self.located.counts.groups), len(self.points)))
        sums = self._summed(self.located.rows[TOTAL].to_numpy(), rows)
        return np.asarray(np.where((cases := self.histogram(rows)) > 0, sums / cases, self.points))


@dataclass(frozen=True)
class Summary:
    """A figure over many cases, for each group."""

    breakdown: Breakdown
    stage: int
    estimate: Estimate
    cases: Ints
    """The id of each group's denominator."""
    rests_on: Ints
    withheld: Bools | None = None
    unsettled: Bools | None = None
    """The groups in which cases that are waiting or unlabelled could move it without bound."""

    def figures(self, name: str) -> Figures:
        return self._named(name, self.estimate, self.rests_on, self.withheld)

    def against(self, scale: str, name: str) -> Figures:
        """Its `ratio` to the reference's, or its `difference` from it."""
        other, has_other = yardsticks(self.breakdown.groups)
        compare = summaries.ratio if scale == "ratio" else summaries.difference
        found = np.where(has_other, compare(self.estimate, self.estimate.at(other)), np.nan)
        withheld = None if self.withheld is None else self.withheld | self.withheld[other]
        return self._named(
            name, Estimate(*found), beside(self.rests_on, self.rests_on[other]), withheld
        )

    @staticmethod
    def _named(name: str, found: Estimate, rests_on: Ints, withheld: Bools | None) -> Figures:
        names = name, f"{name}_low", f"{name}_high"
        return Figures(dict(zip(names, found, strict=True)), rests_on, withheld)


def counted(name: str, breakdown: Breakdown, atoms: Bools) -> Figures:
    ids = breakdown.ids(atoms)[:, 0]
    return Figures({name: breakdown[ids]}, ids)


def each_category(breakdown: Breakdown, atoms: Bools) -> list[Bools]:
    return [atoms & (breakdown.category == each) for each in np.unique(breakdown.category[atoms])]
