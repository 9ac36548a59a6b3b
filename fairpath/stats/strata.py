"""Mantel-Haenszel statistics: many comparisons at once, each over its own strata."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr

from fairpath.stats.rates import Floats, Sample, quietly

Estimate = tuple[Floats, Floats, Floats]


@dataclass(frozen=True)
class Stratified:
    """Two-by-two tables. Each belongs to one of `size` comparisons, and holds both its groups."""

    one: Sample
    other: Sample
    comparison: NDArray[np.int64]
    size: int

    @classmethod
    def of(
        cls, one: Sample, other: Sample, comparison: NDArray[np.int64], size: int
    ) -> "Stratified":
        both = (one.n > 0) & (other.n > 0)
        return cls(one.at(both), other.at(both), comparison[both], size)

    def swapped(self) -> "Stratified":
        return Stratified(self.other, self.one, self.comparison, self.size)

    def _sum(self, values: Floats) -> Floats:
        return np.bincount(self.comparison, values, self.size).astype(float)

    @cached_property
    def _total(self) -> Floats:
        return self.one.n + self.other.n

    @property
    def strata(self) -> Floats:
        return self._sum(np.ones(len(self.comparison)))

    @property
    def cases(self) -> tuple[Floats, Floats]:
        """How many of each group are in a stratum with the other."""
        return self._sum(self.one.n), self._sum(self.other.n)

    @cached_property
    def ratio_sums(self) -> Estimate:
        """The risk ratio's numerator and denominator, and Greenland and Robins's variance term."""
        (a, n1), (c, n2), total = self.one, self.other, self._total
        variance = (n1 * n2 * (a + c) - a * c * total) / total**2
        return self._sum(a * n2 / total), self._sum(c * n1 / total), self._sum(variance)

    @quietly
    def ratio(self, z: float) -> Estimate:
        top, bottom, variance = self.ratio_sums
        reach = np.exp(z * np.sqrt(variance / (top * bottom)))
        # At a ratio of zero or infinity there is no Wald interval, so the score is inverted.
        low = np.select(
            [top == 0, bottom == 0],
            [0 * bottom / bottom, top**2 / (z * z * variance)],
            top / bottom / reach,
        )
        high = np.select(
            [top == 0, bottom == 0], [z * z * variance / bottom**2, np.inf], top / bottom * reach
        )
        return top / bottom, low, high

    @quietly
    def ratio_below(self, ratio: float) -> Floats:
        """The one-sided p-value for a true risk ratio below `ratio`."""
        top, bottom, variance = self.ratio_sums
        score = (top - ratio * bottom + 0.25 * min(1, ratio)) / np.sqrt(ratio * variance)
        wald = np.log(top / bottom / ratio) / np.sqrt(variance / (top * bottom))
        return np.nan_to_num(ndtr(np.fmax(score, wald)), nan=1.0)

    @quietly
    def difference(self) -> tuple[Floats, Floats]:
        """The risk difference, and its standard error by Sato's formula."""
        (a, n1), (c, n2), total = self.one, self.other, self._total
        weight = self._sum(n1 * n2 / total)
        value = self._sum((a * n2 - c * n1) / total) / weight
        p = self._sum((n1**2 * c - n2**2 * a + n1 * n2 * (n2 - n1) / 2) / total**2)
        q = self._sum((a * (n2 - c) + c * (n1 - a)) / (2 * total))
        # With no variation at all the formula gives zero; one case's worth is the least it can be.
        return value, np.sqrt(np.maximum(value * p + q, 0.5)) / weight

    @quietly
    def odds_ratio(self, z: float) -> Estimate:
        """With the interval of Robins, Breslow and Greenland."""
        (a, n1), (c, n2), total = self.one, self.other, self._total
        r, s, p = a * (n2 - c) / total, c * (n1 - a) / total, (a + n2 - c) / total
        top, bottom = self._sum(r), self._sum(s)
        variance = (
            self._sum(p * r) / top**2
            + self._sum(p * s + (1 - p) * r) / (top * bottom)
            + self._sum((1 - p) * s) / bottom**2
        ) / 2
        reach = np.exp(z * np.sqrt(variance))
        return top / bottom, top / bottom / reach, top / bottom * reach

    @quietly
    def p_value(self) -> Floats:
        """Cochran, Mantel and Haenszel's test, without continuity correction."""
        (a, n1), (c, n2), total = self.one, self.other, self._total
        variance = n1 * n2 * (a + c) * (total - a - c) / (total**2 * (total - 1))
        return np.asarray(chdtrc(1, self._sum(a - n1 * (a + c) / total) ** 2 / self._sum(variance)))

    @quietly
    def homogeneity_p_value(self) -> Floats:
        """Breslow and Day's test, over the strata in which the outcome varies."""
        (a, n1), (c, n2) = self.one, self.other
        odds, hits = self.odds_ratio(0)[0][self.comparison], a + c
        linear = odds * (n1 + hits) + n2 - hits
        root = np.sqrt(linear**2 - 4 * (odds - 1) * odds * n1 * hits)
        expected = np.where(
            linear > 0, 2 * odds * n1 * hits / (linear + root), (linear - root) / (2 * (odds - 1))
        )
        precision = (
            1 / expected + 1 / (n1 - expected) + 1 / (hits - expected) + 1 / (n2 - hits + expected)
        )
        varies = (hits > 0) & (hits < self._total)
        statistic = self._sum(np.where(varies, (a - expected) ** 2 * precision, 0))
        freedom = self._sum(1.0 * varies) - 1
        return np.where(freedom > 0, chdtrc(freedom, statistic), np.nan)
