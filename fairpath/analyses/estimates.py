"""Every metric of every group at every stage, as arrays that the tables draw on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpath.analyses.definitions import FRACTIONS, metric_names
from fairpath.contract.model import Contract
from fairpath.rollup.counts import Counts
from fairpath.rollup.groups import Ints
from fairpath.stats.rates import (
    Floats,
    Interval,
    Sample,
    critical_z,
    koopman_high,
    koopman_low,
    newcombe,
    quietly,
    wilson,
)
from fairpath.stats.significance import fisher


@dataclass(frozen=True)
class Rates:
    """Some rates, with the totals behind them."""

    totals: Ints
    """On the last axis: the numerator, the denominator and the remainder."""
    seen: Sample

    def at(self, index: Any) -> "Rates":
        return Rates(self.totals[index], self.seen.at(index))

    @property
    def value(self) -> Floats:
        return self.seen.rate

    @property
    def denominator(self) -> Ints:
        return self.seen.n.astype(np.int64)

    def interval(self, z: float) -> Interval:
        return wilson(self.seen, z)

    def difference(self, other: "Rates", z: float) -> tuple[Floats, Floats, Floats]:
        return self.value - other.value, *newcombe(self.seen, other.seen, z)

    @quietly
    def ratio(self, other: "Rates", z: float) -> tuple[Floats, Floats, Floats]:
        low, high = koopman_low(self.seen, other.seen, z), koopman_high(self.seen, other.seen, z)
        return self.seen.x * other.seen.n / (other.seen.x * self.seen.n), low, high

    def p_value(self, other: "Rates") -> Floats:
        return fisher(self.seen, other.seen)


def rates_of(counts: Counts, totals: Ints) -> Rates:
    values = counts[totals].astype(float)
    return Rates(totals, Sample(values[..., 0], values[..., 1]))


@dataclass(frozen=True)
class Estimates:
    contract: Contract
    counts: Counts
    metrics: tuple[str, ...]
    rates: Rates
    """By group, stage (with `end_to_end` last) and metric."""

    @property
    def z(self) -> float:
        return critical_z(float(self.contract.confidence))

    @property
    def min_count(self) -> int:
        return self.contract.disclosure.min_count

    @property
    def stages(self) -> range:
        return range(self.counts.slots.end + 1)


def estimate(counts: Counts, contract: Contract) -> Estimates:
    metrics = metric_names(counts.slots.labelled)
    stages = range(counts.slots.end + 1)
    terms = [[FRACTIONS[metric].terms(counts, stage) for metric in metrics] for stage in stages]
    totals = counts.totals(np.arange(len(counts.groups)).reshape(-1, 1, 1, 1), terms)
    return Estimates(contract, counts, metrics, rates_of(counts, totals))
