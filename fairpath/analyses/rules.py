"""A check's rule as one or two claims of the form "this is too low"."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, Protocol

import numpy as np
from scipy.special import ndtr

from fairpath.contract.checks import Check
from fairpath.rollup.groups import Bools
from fairpath.stats.rates import Floats, Sample, newcombe, quietly, ratio_score, wilson
from fairpath.stats.significance import difference_below, rate_below, ratio_below
from fairpath.stats.strata import Stratified

Scale = Literal["rate", "ratio", "difference"]


class Claim(Protocol):
    """That a rate, a ratio or a difference is under a floor; for many comparisons at once."""

    def margin(self) -> Floats:
        """How far the value is above the floor. The worst comparison has the least."""

    def value_is_low(self) -> Bools: ...

    def interval_is(self, z: float, growth: Floats | float = 1) -> tuple[Bools, Bools]:
        """Whether the whole interval is under the floor, and whether none of it is.

        `growth` asks what it would be with that many times the cases, at the same rates.
        """

    def p_value(self) -> Floats: ...

    def detectable(self, z: float) -> Floats:
        """The greatest value whose interval would be wholly under the floor; NaN if none."""


@dataclass(frozen=True)
class Crude:
    scale: Scale
    one: Sample
    other: Sample
    floor: Fraction

    @quietly
    def _value(self) -> Floats:
        one, other = self.one.rate, self.other.rate
        return {"rate": one, "ratio": one / other, "difference": one - other}[self.scale]

    def margin(self) -> Floats:
        return self._value() - float(self.floor)

    def value_is_low(self) -> Bools:
        """Exactly so: floats decide only what is not close."""
        margin = self.margin()
        low = np.asarray(margin < 0)
        for at in np.flatnonzero(np.abs(margin) < 1e-9):
            one, other = (Fraction(s.x[at]) / Fraction(s.n[at]) for s in (self.one, self.other))
            yardstick = {
                "rate": self.floor,
                "ratio": self.floor * other,
                "difference": self.floor + other,
            }
            low[at] = one < yardstick[self.scale]
        return low

    def interval_is(self, z: float, growth: Floats | float = 1) -> tuple[Bools, Bools]:
        one, other = (Sample(x * growth, n * growth) for x, n in (self.one, self.other))
        floor = float(self.floor)
        if self.scale == "ratio":
            # Koopman's interval is the ratios whose score is within z, so it need not be found.
            score = ratio_score(one, other, floor)
            return score < -z, score >= z
        low, high = wilson(one, z) if self.scale == "rate" else newcombe(one, other, z)
        return high < floor, low >= floor

    def p_value(self) -> Floats:
        if self.scale == "rate":
            return rate_below(self.one, float(self.floor))
        test = ratio_below if self.scale == "ratio" else difference_below
        return test(self.one, self.other, float(self.floor))

    def detectable(self, z: float) -> Floats:
        def at(rate: Floats) -> "Crude":
            return replace(self, one=Sample(rate * self.one.n, self.one.n))

        rate = np.zeros(len(self.one.n))
        for step in 0.5 ** np.arange(1, 21):
            rate += step * at(rate + step).interval_is(z)[0]
        return np.where(at(rate).interval_is(z)[0], at(rate)._value(), np.nan)


@dataclass(frozen=True)
class Adjusted:
    scale: Scale
    tables: Stratified
    floor: Fraction

    def estimate(self, z: float) -> tuple[Floats, Floats, Floats]:
        if self.scale == "ratio":
            return self.tables.ratio(z)
        value, error = self.tables.difference()
        return value, np.maximum(value - z * error, -1), np.minimum(value + z * error, 1)

    def margin(self) -> Floats:
        return self.estimate(1)[0] - float(self.floor)

    def value_is_low(self) -> Bools:
        # Sums over strata are not exact, so the threshold is given their rounding's benefit.
        return self.margin() < -1e-12

    def interval_is(self, z: float, growth: Floats | float = 1) -> tuple[Bools, Bools]:
        _, low, high = self.estimate(z / np.sqrt(growth))
        return high < float(self.floor), low >= float(self.floor)

    def p_value(self) -> Floats:
        if self.scale == "ratio":
            return self.tables.ratio_below(float(self.floor))
        return np.nan_to_num(ndtr(self.margin() / self.tables.difference()[1]), nan=1.0)

    @quietly
    def detectable(self, z: float) -> Floats:
        (value, _, high), floor = self.estimate(z), float(self.floor)
        found = (
            floor * value / high
            if self.scale == "ratio"
            else floor - z * self.tables.difference()[1]
        )
        return np.where(found > (0 if self.scale == "ratio" else -1), found, np.nan)


@dataclass(frozen=True)
class Way:
    """One way to break a rule."""

    scale: Scale
    floor: Fraction
    by_being_high: bool
    """Whether the group breaks it by a high rate. The claim is then of the other side."""

    def crude(self, own: Sample, other: Sample) -> Crude:
        if self.scale == "rate":
            rate = Sample(own.n - own.x, own.n) if self.by_being_high else own
            return Crude("rate", rate, rate, self.floor)
        return Crude(
            self.scale, *((other, own) if self.by_being_high else (own, other)), self.floor
        )

    def adjusted(self, tables: Stratified) -> Adjusted:
        return Adjusted(self.scale, tables.swapped() if self.by_being_high else tables, self.floor)

    @quietly
    def as_shown(self, value: Floats) -> Floats:
        """A claim's value, on the scale that the check shows."""
        turned: dict[Scale, Callable[[Floats], Floats]] = {
            "rate": lambda v: 1 - v,
            "ratio": np.reciprocal,
            "difference": np.negative,
        }
        return turned[self.scale](value) if self.by_being_high else value


def ways_to_break(check: Check) -> list[Way]:
    threshold = Fraction(check.threshold)
    match check.rule:
        case "min_value":
            return [Way("rate", threshold, False)]
        case "max_value":
            return [Way("rate", 1 - threshold, True)]
        case "min_ratio":
            return [Way("ratio", threshold, False)]
        case "max_ratio":
            return [Way("ratio", 1 / threshold, True)]
        case "max_difference":
            return [Way("difference", -threshold, high) for high in (False, True)]
