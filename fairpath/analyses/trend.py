"""The tables `trend` and `versions`, and checks on the newest period."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from fairpath.analyses.baselines import Baselines
from fairpath.analyses.checks import judged
from fairpath.analyses.comparisons import comparisons
from fairpath.analyses.inside.shares import yardsticks
from fairpath.analyses.rates import Rates, ratio_of
from fairpath.analyses.table import Figures, Table, beside, build, grid, key_columns, named
from fairpath.contract.checks import Check
from fairpath.counting.facets import PERIOD
from fairpath.stats.rates import Floats, Sample, quietly
from fairpath.stats.significance import holm, ratio_below

#: The chance of a false alarm is shared out over this many periods: two years, and at least 8.
_PERIODS_WATCHED = {"day": 730, "week": 104, "month": 24, "quarter": 8, "year": 8}
_FEWEST_CASES = 10


@quietly
def _lower(one: tuple[Sample, Sample], other: tuple[Sample, Sample]) -> Floats:
    """The one-sided p-value for one ratio of two rates being below another.

    Each is tested against the other's value, and the two errors are then added in squares.
    """
    first, second = (
        np.clip(np.nan_to_num(ratio_of(*each), nan=1), 1e-12, 1e12) for each in (one, other)
    )
    scores = ndtri([ratio_below(*one, second), ratio_below(*other[::-1], 1 / first)]).clip(-38, 0)
    return np.asarray(ndtr(-1 / np.hypot(*1 / scores)))


@quietly
def _shifted(baselines: Baselines, rows: tuple[np.ndarray, ...], four: list[Rates]) -> pl.Series:
    (own, theirs, before, theirs_before), terms = four, baselines.terms
    moved = np.abs(
        ratio_of(own.estimate, theirs.estimate) - ratio_of(before.estimate, theirs_before.estimate)
    )
    group, immature = rows[0], baselines.immature[rows]
    testable = yardsticks(baselines.estimates.counts.groups)[1][group]
    testable &= np.all([each.seen.n >= _FEWEST_CASES for each in four], axis=0)
    far = testable & ~immature & (moved > float(terms.min_shift) + 1e-12)
    own, theirs, before, theirs_before = (each.at(far) for each in four)
    p = np.where(testable, 1.0, np.nan)
    p[far] = 2 * np.minimum(
        _lower((own.up, theirs.down), (before.down, theirs_before.up)),
        _lower((before.up, theirs_before.down), (own.down, theirs.up)),
    )
    period = baselines.periods.period[group]
    for each in np.unique(period[far]):
        p[period == each] = holm(p[period == each])
    level = float(1 - baselines.estimates.contract.confidence) / _PERIODS_WATCHED[terms.every]
    return pl.Series("shifted", p <= level).scatter(np.flatnonzero(~testable), None)


def trend_table(baselines: Baselines) -> Table:
    estimates, periods, z = baselines.estimates, baselines.periods, baselines.estimates.z
    counts, groups = estimates.counts, estimates.counts.groups
    order = np.lexsort((periods.period, periods.whole))
    group, stage, metric = rows = tuple(
        grid(order, estimates.stages, range(len(estimates.metrics)))
    )
    other, has_other = yardsticks(groups)
    four = [
        r.at((g, stage, metric))
        for r in (estimates.rates, baselines.rates)
        for g in (group, other[group])
    ]
    own, theirs, before, theirs_before = four
    ratios, compared = np.full((4, len(group)), np.nan), has_other[group]
    ratios[:3, compared] = own.at(compared).ratio(theirs.at(compared), z)
    ratios[3, compared] = ratio_of(before.estimate, theirs_before.estimate)[compared]
    low, high = own.interval(z)
    keys = key_columns(counts, group, stage).select(
        ~pl.selectors.by_name(PERIOD, "stage", "stage_order"),
        PERIOD,
        "stage",
        "stage_order",
        metric=named(estimates.metrics, metric),
        reference=groups.names(np.where(has_other, other, -1)[group]),
    )
    both = beside(own.totals, theirs.totals)
    table = build(
        counts,
        estimates.min_count,
        keys,
        Figures({"numerator": counts[own.totals[:, 0]]}, own.totals[:, 0]),
        Figures({"denominator": own.denominator}, own.totals[:, 1]),
        Figures({"value": own.value, "low": low, "high": high}, own.totals),
        Figures(dict(zip(("ratio", "ratio_low", "ratio_high"), ratios, strict=False)), both),
        Figures({"baseline_ratio": ratios[3], "shown": compared}, both),
        pl.DataFrame(_shifted(baselines, rows, four)).with_columns(
            immature=baselines.immature[rows]
        ),
        denominators=both[:, [1, 4]],
    )
    return replace(table, finish=_without_hidden_baselines)


def _without_hidden_baselines(trend: pl.DataFrame) -> pl.DataFrame:
    """One baseline less the last would give back a period that is masked."""
    series = [c for c in trend.columns if c.startswith(("by_", "within_", "stage", "metric"))]
    since = (
        pl.col("shown").is_null().cum_max().over(series) & pl.col("baseline_ratio").is_not_null()
    )
    return trend.with_columns(
        baseline_ratio=pl.when(~since).then("baseline_ratio"),
        suppressed=pl.col("suppressed") | since,
    ).drop("shown")


def dated_check(baselines: Baselines, check: Check) -> Table:
    periods = baselines.periods
    every = comparisons(baselines.estimates, None, check, among=periods.period == periods.dated - 1)
    if check.rule == "max_drop":
        group, _, stage, metric = every.rows
        behind, before = (
            baselines.behind(group, stage, metric),
            baselines.rates.at((group, stage, metric)),
        )
        every = replace(every, baseline=replace(before, totals=behind, bound_totals=behind))
    return judged(every)
