"""The table `measures`: the terms that cases got, or how long they waited."""

from dataclasses import replace

import numpy as np
import polars as pl

from fairpath.analyses.inside.numbers import (
    SOLVABLE_VALUES,
    Numbers,
    Summary,
    counted,
    each_category,
)
from fairpath.analyses.inside.seen import Seen
from fairpath.analyses.table import Figures
from fairpath.counting.facets import UNFINISHED
from fairpath.counting.gathering import grid_of
from fairpath.matching import match_key
from fairpath.paths.facets import place_after
from fairpath.rollup.breakdown import Located
from fairpath.rollup.groups import Ints
from fairpath.stats import summaries
from fairpath.stats.rates import Floats
from fairpath.stats.summaries import Estimate

_MISSING, _WAITING, _MEASURED = range(3)


def look_at_measure(seen: Seen, located: Located) -> None:
    measure, slots = located.facet.probes[0].measure, located.counts.slots
    assert measure
    after = place_after(measure, seen.paths.plan)
    stage, wanted = slots.end if after < 0 else after, slots.exits[located.slot] > after
    numbers = Numbers(located, grid_of(located.facet, seen.paths.tally.facts), wanted)
    # A case that was turned away or gave up is not waiting for anything.
    closed = located.among(slots.end, states=("failed", "withdrawn"))
    waits = (numbers.written == UNFINISHED) & ~closed
    few = len(numbers.points) <= SOLVABLE_VALUES
    split = located.split(np.where(numbers.given, _MEASURED + numbers.place * few, waits & wanted))
    among = slots.exits[split.slot] > after
    measured, waiting = among & (split.category >= _MEASURED), among & (split.category == _WAITING)
    cases, values, z = numbers.histogram(), numbers.values(), seen.estimates.z
    behind = split.ids(measured, *each_category(split, measured))
    size, waited = cases.sum(axis=1), split[split.ids(waiting)[:, 0]]
    least = seen.contract.disclosure.min_count
    mean = Summary(split, stage, summaries.mean(values, cases, z), behind[:, 0], behind)
    median, rank = _median(values, cases, waited, z)
    middle = replace(
        mean,
        estimate=median,
        rests_on=np.hstack([behind, split.ids(waiting)]),
        withheld=(size > 0) & (rank - waited < least) & (least > 1),
    )

    def quantile(name: str, share: float, one_in: int) -> Figures:
        thin = (size > 0) & (size < one_in * least) & (least > 1)
        return Figures({name: summaries.quantile(values, cases, share)}, behind, thin)

    ends = middle.figures("median")
    seen.add_summaries(
        "measures",
        mean,
        counted("cases", split, measured),
        counted("waiting", split, waiting),
        counted("missing", split, among & (split.category == _MISSING)),
        mean.figures("mean"),
        mean.against("difference", "difference"),
        mean.against("ratio", "ratio"),
        quantile("median", 0.5, 2),
        replace(ends, columns={k: v for k, v in ends.columns.items() if k != "median"}),
        middle.against("difference", "median_difference"),
        quantile("p90", 0.9, 10),
        pl.DataFrame({"resolution": np.full(len(size), numbers.resolution)}).with_columns(
            unit=pl.lit(measure.unit if measure.from_ else None, pl.String)
        ),
        measure=measure.name,
    )
    seen.subjects["mean", stage, match_key(measure.name)] = replace(mean, unsettled=waited > 0)
    seen.subjects["median", stage, match_key(measure.name)] = middle


def _median(values: Floats, cases: Ints, waiting: Ints, z: float) -> tuple[Estimate, Floats]:
    """Its interval lets each wait that has not ended be of any length. Also gives its rank."""
    size = cases.sum(axis=1)
    rank = summaries.median_rank(size + waiting, z)
    low = summaries.ranked(values, cases, rank - waiting)
    high = summaries.ranked(values, cases, size + waiting + 1 - rank)
    low = np.where(waiting > 0, np.maximum(low, 0), low)
    median = summaries.quantile(values, cases, 0.5)
    return Estimate(median, *np.where(size > 0, [low, high], np.nan)), rank
