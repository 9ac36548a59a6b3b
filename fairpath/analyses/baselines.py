"""What each period is held against: the earlier periods, or a span that the contract names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairpath.analyses.definitions import OPEN
from fairpath.analyses.estimates import Estimates
from fairpath.analyses.rates import Rates
from fairpath.contract.inside import Period, first_day, last_day
from fairpath.names import ALL, LABEL_METRICS, STATES
from fairpath.rollup.counts import Part
from fairpath.rollup.groups import Bools, Ints
from fairpath.rollup.periods import Periods
from fairpath.stats.rates import Floats, Sample, quietly, wilson

#: A recent period is immature if its share of open cases is surely this far above the usual.
_MORE_OPEN = 0.05


@dataclass(frozen=True)
class Baselines:
    periods: Periods
    estimates: Estimates
    """By period."""
    terms: Period

    @cached_property
    def _eligible(self) -> Bools:
        """For each period, whether it can be part of a baseline."""
        span, dated = self.terms.baseline, self.periods.names[: self.periods.dated]
        eligible = np.zeros(len(self.periods.names), bool)
        eligible[: len(dated)] = [
            not span or first_day(span.from_) <= first_day(name) <= last_day(span.to)
            for name in dated
        ]
        return eligible

    @cached_property
    def judged(self) -> Bools:
        """For each group, whether its period comes after its baseline."""
        used, at = np.flatnonzero(self._eligible), self.periods.period
        since = len(self._eligible) if not len(used) else used[-1 if self.terms.baseline else 0]
        return np.asarray((at > since) & (at < self.periods.dated))

    def _summed(self, values: Floats) -> Floats:
        """For each group, the sum over the same group in its baseline's periods."""
        whole, at = self.periods.whole, self.periods.period
        kinds, rows = np.unique(whole, return_inverse=True)
        each = np.zeros((len(kinds), len(self._eligible) + 1, *values.shape[1:]))
        each[rows, at + 1] = (np.nan_to_num(values).T * self._eligible[at]).T
        return np.asarray((each.cumsum(axis=1)[rows, at].T * self.judged).T)

    @cached_property
    @quietly
    def rates(self) -> Rates:
        """By group, stage and metric. Its totals are the period's own: see `behind`."""
        own = self.estimates.rates
        seen, estimate, down, up, least, most = (
            Sample(*map(self._summed, each))
            for each in (own.seen, own.estimate, own.down, own.up, own.least, own.most)
        )
        if self.estimates.counts.weights:
            down, up = (Sample(np.nan_to_num(estimate.rate) * s.n, s.n) for s in (down, up))
        return Rates(own.totals, own.totals, seen, estimate, down, up, least, most)

    def behind(self, group: Ints, stage: Ints, metric: Ints) -> Ints:
        """The totals of these rates in every period of their baselines."""
        periods = self.periods
        found = np.full((periods.whole.max() + 1, len(periods.names)), -1)
        found[periods.whole, periods.period] = np.arange(len(periods.whole))
        earlier = found[periods.whole[group]][:, self._eligible]
        groups = np.column_stack([group, np.where(earlier < 0, group[:, None], earlier)])
        totals = self.estimates.rates.totals[groups, stage[:, None], metric[:, None]]
        return np.asarray(totals.reshape(len(group), 3 * groups.shape[1]))

    @cached_property
    def immature(self) -> Bools:
        """By group, stage and metric. Label metrics also wait for their labels."""
        open_cases = self._recent_excess((ALL, OPEN))[..., None]
        if not self.estimates.counts.slots.labelled:
            return np.broadcast_to(open_cases, self.estimates.rates.value.shape)
        unlabelled = self._recent_excess(("unknown", STATES))[..., None]
        return np.asarray(
            open_cases | (unlabelled & np.isin(self.estimates.metrics, LABEL_METRICS))
        )

    @quietly
    def _recent_excess(self, part: Part) -> Bools:
        """By group and stage: whether everyone's share of these cases is high from then on."""
        counts, periods = self.estimates.counts, self.periods
        groups, stages = counts.groups, self.estimates.stages
        x, n = (
            counts.cases
            @ np.transpose(
                [np.isin(range(counts.slots.size), counts.slots.chosen(s, [p])) for s in stages]
            )
            for p in (part, (ALL, STATES))
        )
        marked = np.zeros(x.shape, bool)
        overall = np.flatnonzero((groups.grouping == 0) & (periods.period < periods.dated))
        for whole in np.unique(periods.whole[overall]):
            series = overall[periods.whole[overall] == whole]
            shares = np.nan_to_num(x[series] / n[series], nan=1)
            for place, group in enumerate(series[1:], 1):
                limit = np.quantile(shares[:place], 0.25, axis=0, method="lower") + _MORE_OPEN
                low = wilson(
                    Sample(x[group].astype(float), n[group].astype(float)), self.estimates.z
                )[0]
                later = series[place + 1 :]
                since = x[later].sum(axis=0) >= limit * n[later].sum(axis=0)
                marked[group] = (low > limit) & since
        return np.asarray(marked[groups.everyone])
