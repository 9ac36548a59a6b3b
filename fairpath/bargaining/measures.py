"""The measures of a candidate, in exact arithmetic, so that no rounding decides a gate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction

import numpy as np

from fairpath.bargaining.offers import Offer

FORMULAS = {
    "nash_product": "the product of max(0, g)",
    "utilitarian_sum": "the sum of u",
    "max_min_utility": "the least u",
    "egalitarian_welfare": "the least g",
    "kalai_smorodinsky_distance": "the square root of the sum of (r - mean r) squared",
    "envy": "the sum over ordered pairs of parties of max(0, the other's u - one's own u)",
    "regret": "the sum of a - u",
    "inequality": "the population standard deviation of u, over its mean",
    "burden_symmetry": "the mean absolute deviation of 1 - r",
    "procedural_dignity": "the mean of dignity",
}
WIDE = Context(prec=40, Emax=MAX_EMAX, Emin=MIN_EMIN)


@dataclass(frozen=True)
class Measure:
    exact: Fraction | None
    """None where it is undefined."""
    squared: bool = False
    """Whether `exact` is the measure's square, with its sign: a root is seldom a fraction."""
    flaw: str | None = None
    """Why it can pass no gate: it is undefined, or its formula has lost its meaning."""

    def excess(self, threshold: Fraction) -> Fraction:
        """A number with the sign of the measure less the threshold."""
        assert self.exact is not None
        return self.exact - (threshold * abs(threshold) if self.squared else threshold)

    def rounded(self) -> Decimal | None:
        if self.exact is None:
            return None
        value = WIDE.divide(self.exact.numerator, self.exact.denominator)
        return WIDE.sqrt(value.copy_abs()).copy_sign(value) if self.squared else value


def measure(offers: Sequence[Offer]) -> dict[str, Measure]:
    """A candidate's measures, in the order of FORMULAS."""
    n, zero = len(offers), Fraction(0)
    utilities = sorted(offer.utility for offer in offers)
    gains = [offer.utility - offer.batna for offer in offers]
    total = sum(utilities, zero)
    distance, symmetry = _spread_of_shares(offers)
    dignities = [offer.dignity for offer in offers if offer.dignity is not None]
    return {
        "nash_product": Measure(Fraction(math.prod(gains)) if min(gains) > 0 else zero),
        "utilitarian_sum": Measure(total),
        "max_min_utility": Measure(utilities[0]),
        "egalitarian_welfare": Measure(min(gains)),
        "kalai_smorodinsky_distance": distance,
        # In rising order, each is envied by all before it and envies all after it.
        "envy": Measure(sum((u * (2 * at + 1 - n) for at, u in enumerate(utilities)), zero)),
        "regret": Measure(sum(offer.aspiration for offer in offers) - total),
        "inequality": _inequality(utilities, total),
        "burden_symmetry": symmetry,
        "procedural_dignity": Measure(sum(dignities, zero) / n)
        if len(dignities) == n
        else Measure(None, flaw="a party has no dignity given"),
    }


def _spread_of_shares(offers: Sequence[Offer]) -> tuple[Measure, Measure]:
    """The mean share has a long denominator, so it is subtracted once and not from each share."""
    if any(offer.aspiration == offer.batna for offer in offers):
        undefined = Measure(None, flaw="a party's aspiration equals its batna")
        return undefined, undefined
    # Over a negative range, a loss would count as a large share.
    is_reversed = any(offer.aspiration < offer.batna for offer in offers)
    flaw = "a party's aspiration is below its batna" if is_reversed else None
    shares = [(o.utility - o.batna) / (o.aspiration - o.batna) for o in offers]
    n = len(shares)
    mean = sum(shares, Fraction(0)) / n
    above = [share for share in shares if share > mean]
    return (
        Measure(sum(share**2 for share in shares) - n * mean**2, squared=True, flaw=flaw),
        Measure(2 * (sum(above) - len(above) * mean) / n, flaw=flaw),
    )


def _inequality(utilities: list[Fraction], total: Fraction) -> Measure:
    if not total:
        return Measure(None, flaw="the mean utility is 0")
    spread = len(utilities) * sum(u**2 for u in utilities) - total**2
    flaw = "the mean utility is negative" if total < 0 else None
    return Measure(spread / (total * abs(total)), squared=True, flaw=flaw)


def pareto_frontier(candidates: Sequence[Sequence[Offer]]) -> list[bool]:
    """For each, whether no other gives every party as much and some party more."""
    ranks = np.empty((len(candidates[0]), len(candidates)), np.int32)
    for party, offers in enumerate(zip(*candidates, strict=True)):
        place = {u: at for at, u in enumerate(sorted({offer.utility for offer in offers}))}
        ranks[party] = [place[offer.utility] for offer in offers]
    totals, standing = ranks.sum(axis=0), np.ones(len(candidates), bool)
    for at in np.argsort(-totals):
        if standing[at]:
            standing &= ~((ranks <= ranks[:, [at]]).all(axis=0) & (totals < totals[at]))
    return [bool(stands) for stands in standing]
