"""Means, quantiles and the AUC from histograms, and comparisons between two such figures.

A histogram has a row for each group and a column for each value, in rising order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, stdtrit

from fairpath.stats.rates import Floats, quietly


class Estimate(NamedTuple):
    """A figure with its interval."""

    value: Floats
    low: Floats
    high: Floats

    def at(self, index: Any) -> "Estimate":
        return Estimate(*(each[index] for each in self))


@quietly
def mean(values: Floats, cases: NDArray[Any], z: float) -> Estimate:
    """With Student's interval. `values` may differ from group to group."""
    n = cases.sum(axis=1).astype(float)
    # Measuring from one of the values keeps a constant exactly that, and large offsets harmless.
    values = np.where(cases > 0, values, np.nan)
    origin = np.fmin.reduce(values, axis=1, initial=np.nan)
    offsets = np.nan_to_num(values - origin[:, None])
    shift = (offsets * cases).sum(axis=1) / n
    variance = ((offsets - shift[:, None]) ** 2 * cases).sum(axis=1) / (n - 1)
    reach = stdtrit(n - 1, ndtr(z)) * np.sqrt(variance / n)
    return Estimate(origin + shift, origin + shift - reach, origin + shift + reach)


def ranked(values: Floats, cases: NDArray[Any], rank: Floats) -> Floats:
    """The value of each group's case of this rank, from 1; infinite beyond either end."""
    reached = cases.cumsum(axis=1)
    place = (reached < rank[:, None]).sum(axis=1)
    padded = np.column_stack([values, np.full(len(rank), np.inf)])
    return np.where(rank < 1, -np.inf, padded[np.arange(len(rank)), place])


@quietly
def quantile(values: Floats, cases: NDArray[Any], share: float) -> Floats:
    """Interpolated between the two nearest cases, as NumPy and DuckDB do."""
    n = cases.sum(axis=1)
    rank = 1 + share * (n - 1)
    below, above = (ranked(values, cases, end(np.round(rank, 9))) for end in (np.floor, np.ceil))
    return np.where(n > 0, below + (above - below) * (rank - np.floor(np.round(rank, 9))), np.nan)


def median_rank(n: NDArray[Any], z: float) -> Floats:
    """The k for which the kth least and the kth greatest of n enclose the median; 0 if none."""
    from scipy.stats import binom

    return np.asarray(binom.ppf(ndtr(-z), np.maximum(n, 1), 0.5))


@quietly
def auc(positive: NDArray[Any], negative: NDArray[Any], z: float) -> Estimate:
    """With DeLong's variance, on the logit scale. A tie counts half."""
    m, n = (cases.sum(axis=1, keepdims=True).astype(float) for cases in (positive, negative))
    beats = (negative.cumsum(axis=1) - negative / 2) / n
    beaten = 1 - (positive.cumsum(axis=1) - positive / 2) / m
    area = (positive * beats).sum(axis=1, keepdims=True) / m
    variance = sum(
        (cases * (placed - area) ** 2).sum(axis=1, keepdims=True) / (size * (size - 1))
        for cases, placed, size in ((positive, beats, m), (negative, beaten, n))
    )
    reach = z * np.sqrt(variance) / (area * (1 - area))
    ends = (expit(logit(area) + side * reach) for side in (-1, 1))
    return Estimate(area.ravel(), *(end.ravel() for end in ends))


@quietly
def difference(one: Estimate, other: Estimate, times: Floats | float = 1) -> Estimate:
    """Of `one` less `times` the other, by recovering each side's variance from its interval."""
    value = one.value - times * other.value
    down = np.hypot(one.value - one.low, times * (other.high - other.value))
    up = np.hypot(one.high - one.value, times * (other.value - other.low))
    return Estimate(value, value - down, value + up)


@quietly
def ratio(one: Estimate, other: Estimate) -> Estimate:
    """The multiples of the other that `difference` cannot tell from `one`: Fieller's interval.

    A ratio means nothing unless the other is above zero and `one` is not below it.
    """

    def least(top: Estimate, bottom: Estimate) -> Floats:
        spare = top.low * (2 * top.value - top.low)
        product = top.value * bottom.value
        root = np.sqrt(product**2 - spare * bottom.high * (2 * bottom.value - bottom.high))
        return np.where(top.low <= 0, 0.0, spare / (product + root))

    defined = (one.value >= 0) & (other.value > 0)
    figures = one.value / other.value, least(one, other), 1 / least(other, one)
    return Estimate(*(np.where(defined, each, np.nan) for each in figures))
