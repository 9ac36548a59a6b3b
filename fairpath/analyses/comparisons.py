"""Which groups a check compares, and the evidence for each comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairpath import limits
from fairpath.analyses.adjusted import Strata
from fairpath.analyses.estimates import Estimates
from fairpath.analyses.rates import Rates
from fairpath.analyses.rules import Claim, Way, ways_to_break
from fairpath.contract.checks import Check
from fairpath.contract.model import grouping_of, place_of
from fairpath.errors import ContractError
from fairpath.matching import name_key
from fairpath.names import EACH, RELIABLE_FROM
from fairpath.rollup.groups import NO_GROUP, Bools, Ints
from fairpath.stats.rates import Floats, Sample
from fairpath.stats.strata import Stratified
from fairpath.wording import quoted

_BOTH_ERROR_RATES = ("true_positive_rate", "false_positive_rate")


@dataclass(frozen=True)
class Comparisons:
    estimates: Estimates
    strata: Strata | None
    """Set if the check is adjusted."""
    check: Check
    rows: Ints
    """For each comparison: the group, the other (NO_GROUP for a rule on the value alone), the
    stage and the metric."""

    def at(self, index: Ints) -> "Comparisons":
        return Comparisons(self.estimates, self.strata, self.check, self.rows[:, index])

    @cached_property
    def own(self) -> Rates:
        group, _, stage, metric = self.rows
        return self.estimates.rates.at((group, stage, metric))

    @cached_property
    def other(self) -> Rates:
        group, other, stage, metric = self.rows
        return self.estimates.rates.at((np.where(other == NO_GROUP, group, other), stage, metric))

    @property
    def ways(self) -> list[Way]:
        return ways_to_break(self.check)

    @cached_property
    def _matched(self) -> Ints:
        assert self.strata
        return self.strata.matched(*self.rows[:2])

    def tables(self, own_high: bool | None = None) -> Stratified:
        """The strata as seen; or with all that is unknown raising or lowering the group's lead."""
        assert self.strata
        comparison, *rows = self._matched
        sides = np.zeros((2, 2, len(comparison)))
        for stage, metric in np.unique(self.rows[2:], axis=1).T:
            here = ((stage, metric) == self.rows[2:, comparison].T).all(axis=1)
            for side, high in enumerate([own_high, None if own_high is None else not own_high]):
                sample = self.strata.sample(self.estimates.metrics[metric], stage, high)
                sides[side][:, here] = sample.at(rows[side][here])
        return Stratified.of(Sample(*sides[0]), Sample(*sides[1]), comparison, self.rows.shape[1])

    def claim(self, way: Way, *, kindest: bool, bounded: bool = True) -> Claim:
        """The claim at one end of its uncertainty. Unbounded, what is unknown is left as it is."""
        own_high = kindest != way.by_being_high
        if self.strata:
            return way.adjusted(self.tables(own_high if bounded else None))
        own, other = self.own, self.other
        if bounded:
            return way.crude(*((own.most, other.least) if own_high else (own.least, other.most)))
        return way.crude(*((own.up, other.down) if own_high else (own.down, other.up)))

    def figures(self) -> tuple[Floats, Floats, Floats]:
        """The value that is judged, and its interval."""
        scale, z = self.ways[0].scale, self.estimates.z
        if self.strata:
            return Way(scale, self.ways[0].floor, False).adjusted(self.tables()).estimate(z)
        if scale == "rate":
            return self.own.value, *self.own.interval(z)
        return (self.own.ratio if scale == "ratio" else self.own.difference)(self.other, z)

    def denominators(self) -> Floats:
        """The smaller of the two. In an adjusted check, cases count only beside like ones."""
        return np.minimum(
            *(self.tables().cases if self.strata else (self.own.seen.n, self.other.seen.n))
        )


def _eligible(estimates: Estimates, check: Check) -> Bools:
    groups, contract = estimates.counts.groups, estimates.contract
    eligible = groups.known.copy()
    for name, values in check.exclude.items():
        grouped = groups.attributes[place := place_of(contract, name)]
        codes = [list(grouped.sizes).index(g) for g in map(grouped.find, values) if g]
        eligible &= ~np.isin(groups.codes[:, place], codes)
    chosen = [groups.groupings.index(grouping_of(contract, by)) for by in check.by]
    return eligible & np.isin(groups.grouping, chosen) if chosen else eligible


def comparisons(estimates: Estimates, strata: Strata | None, check: Check) -> Comparisons:
    groups, names = estimates.counts.groups, estimates.counts.slots.stage_names
    stages = [
        at for at, name in enumerate(names) if name_key(check.stage) in (EACH, name_key(name))
    ]
    wanted = _BOTH_ERROR_RATES if check.metric == "equalized_odds" else [check.metric]
    metrics = list(map(estimates.metrics.index, wanted))
    reliable = (estimates.rates.seen.n[..., metrics] >= RELIABLE_FROM) & (check.against == "best")
    yardstick = reliable | (groups.reference == np.arange(len(groups)))[:, None, None]
    found, size = [np.empty((4, 0), np.int64)], 0
    for members in groups.blocks(_eligible(estimates, check)):
        other, stage, metric = np.nonzero(yardstick[members][:, stages])
        against = np.stack([members[other], np.take(stages, stage), np.take(metrics, metric)])
        if check.rule.endswith("value"):
            against = np.array([[NO_GROUP, at, metrics[0]] for at in stages]).T
        if (size := size + len(members) * against.shape[1]) > limits.COMPARISONS:
            raise ContractError(
                f"The check {quoted(check.name)} makes more than the limit of "
                f"{limits.COMPARISONS:,} comparisons. Narrow its `by` or `stage`, or use "
                "`against: reference`."
            )
        pairs = np.vstack([np.repeat(members, against.shape[1]), np.tile(against, len(members))])
        found.append(pairs[:, pairs[0] != pairs[1]])
    return Comparisons(
        estimates, strata if check.adjusted else None, check, np.concatenate(found, axis=1)
    )
