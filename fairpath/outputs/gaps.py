"""Finds the gaps that matter most. It reads published tables only, so it can tell nothing new."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairpath.analyses.definitions import GOING_ON
from fairpath.disclosure.published import Published
from fairpath.names import ALL, RELIABLE_FROM, UNKNOWN_GROUP
from fairpath.rollup.groups import Bools, Ints
from fairpath.stats.ledger import people_by_stage
from fairpath.stats.rates import Floats, Sample, critical_z, koopman_high, koopman_low, quietly
from fairpath.stats.significance import ratio_below

#: Besides the reference, only this many of a grouping's largest groups serve as yardsticks.
_MOST_YARDSTICKS = 50


@dataclass(frozen=True)
class Gap:
    """One group that is worse off than another. Arrays run over stages, then `end_to_end`."""

    worse: int
    better: int
    label: str
    stage: int
    """Where it stands out from chance."""
    rate: Floats
    other_rate: Floats
    ratio: Floats
    low: Floats
    high: Floats
    people: Floats


@dataclass(frozen=True)
class Reader:
    audit: Published

    @cached_property
    def groups(self) -> pl.DataFrame:
        keys = pl.selectors.by_name("grouped_by", "group_name") | pl.selectors.starts_with("by_")
        return self.audit.metrics.select(keys).unique(maintain_order=True)

    @cached_property
    def stages(self) -> list[str]:
        return self.audit.metrics["stage"].unique(maintain_order=True).to_list()

    @property
    def end(self) -> int:
        return len(self.stages) - 1

    @property
    def z(self) -> float:
        return critical_z(float(self.audit.contract.confidence))

    @property
    def burden(self) -> bool:
        return self.audit.contract.selection_is == "burden"

    @cached_property
    def known(self) -> Bools:
        values = pl.selectors.starts_with("by_")
        unknown = pl.any_horizontal(values.eq_missing(UNKNOWN_GROUP)) | pl.all_horizontal(
            values.is_null()
        )
        return ~self.groups.select(unknown).to_series().to_numpy()

    @cached_property
    def crossed(self) -> Bools:
        """Whether each group is an intersection."""
        width = pl.sum_horizontal(pl.selectors.starts_with("by_").is_not_null())
        return self.groups.select(width > 1).to_series().to_numpy()

    @cached_property
    def is_reference(self) -> Bools:
        others = self.audit.gaps.select(self.groups.columns).unique()
        rest = self.groups.with_row_index().join(
            others, self.groups.columns, "anti", nulls_equal=True
        )
        return np.isin(np.arange(len(self.groups)), rest["index"].to_numpy()) & self.known

    def column(self, metric: str, name: str) -> Floats:
        """By group and stage; NaN where masked."""
        values = self.audit.metrics.filter(pl.col("metric") == metric)[name].cast(pl.Float64)
        return values.to_numpy().reshape(len(self.groups), -1)

    def sample(self, metric: str) -> Sample:
        x, n = self.column(metric, "numerator"), self.column(metric, "denominator")
        hidden = np.isnan(x + n)
        return Sample(np.where(hidden, np.nan, x), np.where(hidden, np.nan, n))

    def state(self, label: str, *states: str) -> Floats:
        """By group, the cases that left in these states at any stage; NaN where masked."""
        rows = self.audit.stages.filter(pl.col("label") == label).select(states).cast(pl.Float64)
        return np.asarray(rows.to_numpy().reshape(len(self.groups), -1).sum(axis=1))

    def hides_some(self, label: str) -> bool:
        return bool(np.isnan(self.sample(GOING_ON[label]).x[self.known & ~self.crossed, -1]).any())

    def _pairs(self, sizes: Floats, crossed: bool) -> tuple[Ints, Ints]:
        grouping, pairs = (
            self.groups["grouped_by"].rle_id().to_numpy(),
            [np.empty((2, 0), np.int64)],
        )
        for each in np.unique(grouping[self.crossed == crossed]):
            members = np.flatnonzero((grouping == each) & self.known & (sizes > 0))
            largest = members[np.argsort(-sizes[members], kind="stable")][:_MOST_YARDSTICKS]
            large = largest[sizes[largest] >= RELIABLE_FROM]
            yardsticks = np.union1d(large, members[self.is_reference[members]])
            pairs.append(np.stack(np.meshgrid(members, yardsticks)).reshape(2, -1))
        both = np.concatenate(pairs, axis=1)
        worse, better = both[:, both[0] != both[1]]
        return worse, better

    @quietly
    def standing_out(self, label: str, stages: range, *, crossed: bool = False) -> list[Gap]:
        """For each grouping, its weightiest gap among those that chance does not explain."""
        rates = self.sample(GOING_ON[label])
        found = [(*self._pairs(rates.n[:, stage], crossed), stage) for stage in stages]
        worse, better, stage = np.concatenate([np.broadcast_arrays(*f) for f in found], axis=1)
        lower, higher = (better, worse) if self.burden else (worse, better)
        p = ratio_below(rates.at((lower, stage)), rates.at((higher, stage)), 1.0)
        # Half the usual level, since each pair of groups could have differed either way.
        sure = p * len(p) <= float(1 - self.audit.contract.confidence) / 2
        worse, better, lower, higher, stage = (
            a[sure] for a in (worse, better, lower, higher, stage)
        )
        top = rates.at((higher, stage))
        at_most = koopman_high(rates.at((lower, stage)), top, self.z)
        # The people that it surely costs, times how wide it surely is.
        weight = rates.n[worse, stage] * top.rate * (1 - at_most) * -np.log(at_most)
        best: dict[str, Gap] = {}
        order = np.lexsort((-weight, ~self.is_reference[better]))
        weights = {}
        for at in order:
            if (grouping := self.groups["grouped_by"][int(worse[at])]) not in best:
                best[grouping] = self.gap(int(worse[at]), int(better[at]), label, int(stage[at]))
                weights[grouping] = weight[at]
        return [best[grouping] for grouping in sorted(best, key=lambda name: -weights[name])]

    @quietly
    def gap(self, worse: int, better: int, label: str, stage: int) -> Gap:
        rates = self.sample(GOING_ON[label])
        own, other = rates.at(worse), rates.at(better)
        path = slice(self.end)
        hidden = np.isnan(own.x + other.x)
        # The later rates multiply to a ratio of two counts, so one masked stage hides no other.
        onward = own.n * (own.rate - other.rate) * other.x[-1] / other.x
        people = np.append(people_by_stage(own.at(path), other.at(path)), onward[-1])
        if hidden.any() or not own.n[0]:
            people = np.where(own.n == 0, 0, onward)
        people[-1] = own.n[-1] * (own.rate - other.rate)[-1]
        low, high = koopman_low(own, other, self.z), koopman_high(own, other, self.z)
        return Gap(
            worse,
            better,
            label,
            stage,
            own.rate,
            other.rate,
            own.rate / other.rate,
            low,
            high,
            people,
        )

    def leading(self) -> list[Gap]:
        """End-to-end gaps, weightiest first. Those among cases that merit better take the lead."""
        end = range(self.end, self.end + 1)
        for crossed in (False, True):
            for label in self.labels:
                if gaps := self.standing_out(label, end, crossed=crossed):
                    return gaps
        return []

    @property
    def labels(self) -> list[str]:
        merited = "negative" if self.burden else "positive"
        return [merited, ALL] if self.audit.contract.label else [ALL]

    def largest(self) -> Gap | None:
        """The reference's widest gap in people, for when none stands out from chance."""
        rates = self.sample(GOING_ON[ALL]).at((slice(None), -1))
        worse, better = self._pairs(rates.n, crossed=False)
        people = np.abs(rates.n[worse] * (rates.rate[worse] - rates.rate[better]))
        candidates = np.flatnonzero(self.is_reference[better])
        if not len(candidates):
            return None
        at = candidates[people[candidates].argmax()]
        return self.gap(int(worse[at]), int(better[at]), ALL, self.end)

    def hidden(self, gap: Gap) -> Bools:
        """For each of a gap's two groups and each stage, whether its rate is masked."""
        return np.isnan(self.sample(GOING_ON[gap.label]).n[[gap.worse, gap.better]])
