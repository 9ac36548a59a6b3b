"""Label metrics from a weighted random sample of labels.

A rate is uncertain twice over: as any rate from that many cases is, and because only some of them
were labelled. The second part is found for each sampling stratum (a place where cases left, and a
band of weights) from Wilson's interval, which has width even where no positive was drawn. The
parts are then added in squares, as in Zou and Donner's method of recovered variances.
"""

from dataclasses import dataclass

import numpy as np

from fairpath.analyses.definitions import Fraction
from fairpath.analyses.uncertain import sample_of
from fairpath.names import GOES_ON
from fairpath.rollup.counts import Counts, Detail, Slots
from fairpath.stats.rates import Floats, Sample, as_sure_as, quietly, wilson

_BANDS_PER_DOUBLING = 2


def weighted_cases(counts: Counts, weights: Detail) -> Floats:
    """Counts by slot, with each labelled case counted as its weight."""
    cube = counts.cases.astype(float)
    cube[:, : 2 * counts.slots.size // 3] = 0
    np.add.at(cube, (weights.group, weights.slot), weights.value * weights.cases)
    return cube


@dataclass(frozen=True)
class SamplingError:
    slots: Slots
    z: float
    squares: Floats
    """How far the positives could be fewer or more, squared; by direction, group and exit."""

    @classmethod
    @quietly
    def of(cls, counts: Counts, weights: Detail, z: float) -> "SamplingError":
        slots = counts.slots
        at = slots.exits[weights.slot] >= 0
        weight, cases = weights.value[at], weights.cases[at]
        place = weights.group[at] * (slots.end + 1) + slots.exits[weights.slot[at]]
        band = np.ceil(np.log2(weight) * _BANDS_PER_DOUBLING).astype(np.int64)
        strata, stratum = np.unique(np.stack([place, band]), axis=1, return_inverse=True)
        positive = weights.slot[at] < slots.size // 3
        total, squared, positives = (
            np.bincount(stratum.ravel(), each * cases)
            for each in (weight, weight**2, weight * positive)
        )
        share, size = np.minimum(positives / total, 1), total**2 / squared
        unsampled = np.maximum(1 - total / squared, 0)
        squares = [
            np.bincount(
                strata[0],
                (total * (limit - share)) ** 2 * unsampled,
                len(counts.groups) * (slots.end + 1),
            )
            for limit in wilson(Sample(share * size, size), z)
        ]
        return cls(slots, z, np.reshape(squares, (2, len(counts.groups), -1)))

    @quietly
    def samples(self, cube: Floats, fraction: Fraction, stage: int) -> tuple[Sample, Sample]:
        """Samples whose Wilson intervals end where this rate's does, below and above."""
        estimate = sample_of(cube, self.slots, fraction, stage)
        down, up = ((limit - estimate.rate) ** 2 for limit in wilson(estimate, self.z))
        onward = np.arange(self.slots.end + 1) > min(stage, self.slots.end - 1)
        left = ~onward if stage == self.slots.end else np.arange(self.slots.end + 1) == stage
        for exits, state in ((onward, GOES_ON[0]), (left, "failed")):
            # What one case that is positive, not negative, does to the top and the denominator.
            top, whole = np.subtract(
                *(_counted(fraction, n, state) for n in ("positive", "negative"))
            )
            for sign, squares in zip((-1, 1), self.squares, strict=True):
                shift = sign * np.sqrt(squares[:, exits].sum(axis=1))
                moved = (estimate.x + top * shift) / (estimate.n + whole * shift)
                change = np.nan_to_num(moved.clip(0, 1) - estimate.rate)
                down, up = down + np.minimum(change, 0) ** 2, up + np.maximum(change, 0) ** 2
        return as_sure_as(
            estimate, estimate.rate - np.sqrt(down), estimate.rate + np.sqrt(up), self.z
        )


def _counted(fraction: Fraction, label: str, state: str) -> tuple[int, int]:
    top, rest = (
        any(n == label and state in s for n, s in parts) for parts in (fraction.top, fraction.rest)
    )
    return int(top), int(top or rest)
