"""Judges comparisons against a threshold. Each rule is one or two claims of the form "too low"."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from fairpath.contract.checks import Check
from fairpath.rollup.groups import Bools
from fairpath.stats.rates import Floats, Sample, newcombe, quietly, ratio_score, wilson
from fairpath.stats.significance import difference_below, rate_below, ratio_below


@dataclass(frozen=True)
class TooLow:
    """The claim that `one`, its ratio to `other`, or its lead over `other`, is under `floor`."""

    scale: Literal["rate", "ratio", "difference"]
    one: Sample
    other: Sample
    floor: Fraction

    @quietly
    def margin(self) -> Floats:
        """How far the value is above the floor. The worst comparison has the least."""
        one, other = self.one.rate, self.other.rate
        value = {"rate": one, "ratio": one / other, "difference": one - other}[self.scale]
        return value - float(self.floor)

    def value_is_low(self) -> Bools:
        """Exactly so: floats decide only what is not close."""
        margin = self.margin()
        low = np.asarray(margin < 0)
        for at in np.flatnonzero(np.abs(margin) < 1e-9 * max(1.0, float(self.floor))):
            one, other = (Fraction(s.x[at]) / Fraction(s.n[at]) for s in (self.one, self.other))
            yardstick = {
                "rate": self.floor,
                "ratio": self.floor * other,
                "difference": self.floor + other,
            }
            low[at] = one < yardstick[self.scale]
        return low

    def interval_is(self, z: float) -> tuple[Bools, Bools]:
        """Whether the whole interval is under the floor, and whether none of it is."""
        floor = float(self.floor)
        if self.scale == "ratio":
            # Koopman's interval is the ratios whose score is within z, so it need not be found.
            score = ratio_score(self.one, self.other, floor)
            return score < -z, score >= z
        low, high = (
            wilson(self.one, z) if self.scale == "rate" else newcombe(self.one, self.other, z)
        )
        return high < floor, low >= floor

    def p_value(self) -> Floats:
        if self.scale == "rate":
            return rate_below(self.one, float(self.floor))
        test = ratio_below if self.scale == "ratio" else difference_below
        return test(self.one, self.other, float(self.floor))


def claims(check: Check, own: Sample, other: Sample) -> list[TooLow]:
    """The ways in which a group can break a check's rule."""
    threshold = Fraction(check.threshold)
    match check.rule:
        case "min_value":
            return [TooLow("rate", own, own, threshold)]
        case "max_value":
            return [TooLow("rate", Sample(own.n - own.x, own.n), own, 1 - threshold)]
        case "min_ratio":
            return [TooLow("ratio", own, other, threshold)]
        case "max_ratio":
            return [TooLow("ratio", other, own, 1 / threshold)]
        case "max_difference":
            return [TooLow("difference", a, b, -threshold) for a, b in ((own, other), (other, own))]
