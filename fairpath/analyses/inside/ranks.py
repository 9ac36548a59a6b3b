"""The tables `exposure` and `recall`."""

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
from fairpath.analyses.inside.shares import Share
from fairpath.counting.gathering import grid_of
from fairpath.rollup.breakdown import Breakdown, Located
from fairpath.stats import summaries
from fairpath.stats.summaries import Estimate

_USUAL_CUTOFFS = (1, 3, 5, 10)


def look_at_ranks(seen: Seen, located: Located) -> None:
    stage = located.facet.place
    assert stage is not None
    ranks = Numbers(located, grid_of(located.facet, seen.paths.tally.facts), located.among(stage))
    asked = seen.paths.plan.steps[stage].stage.cutoffs or _USUAL_CUTOFFS
    cutoffs = sorted({*asked, *(check.cutoff for check in seen.contract.checks if check.cutoff)})
    edges = np.union1d(cutoffs, ranks.points if len(ranks.points) <= SOLVABLE_VALUES else [])
    # Category 0 is not retrieved.
    split = located.split(ranks.given * (1 + np.searchsorted(edges, ranks.written)))
    label = "positive" if seen.labelled else "all"
    overall, qualified = (_exposure(seen, ranks, split, each) for each in ("all", label))
    among_qualified = [
        counted("qualified_cases", split, split.among(stage, label)),
        qualified.figures("qualified_mean"),
        qualified.against("ratio", "qualified_ratio"),
    ]
    seen.add_summaries(
        "exposure",
        overall,
        counted("cases", split, split.everything),
        overall.figures("mean"),
        overall.against("ratio", "ratio"),
        *(among_qualified if seen.labelled else ()),
    )
    seen.subjects["exposure", stage, ""] = overall
    unlabelled = split.among(stage, "unknown") if seen.labelled else ~split.everything
    unlabelled &= not seen.labels_stand_in
    tops = [
        (split.category > 0) & (split.category <= 1 + np.searchsorted(edges, k)) for k in cutoffs
    ]
    shares = [Share(t, split.among(stage, label), unlabelled & t, unlabelled & ~t) for t in tops]
    items = pl.DataFrame({"cutoff": cutoffs}).with_columns(label=pl.lit(label))
    rows = seen.rate_rows(split, stage, items, shares)
    seen.add("recall", rows.table())
    for item, cutoff in enumerate(cutoffs):
        seen.offer("recall", stage, split, rows.rates, item, cutoff)


def _exposure(seen: Seen, ranks: Numbers, split: Breakdown, label: str) -> Summary:
    stage = ranks.located.facet.place
    assert stage is not None
    rows, atoms = ranks.located.among(stage, label), split.among(stage, label)
    entered, retrieved = split.ids(atoms)[:, 0], ranks.histogram(rows)
    cases = np.column_stack([split[entered] - retrieved.sum(axis=1), retrieved])
    weights = np.column_stack([0 * entered, 1 / np.log2(1 + ranks.values(rows))])
    mean = Estimate(*np.clip(summaries.mean(weights, cases, seen.estimates.z), 0, 1))
    few = each_category(split, atoms) if len(ranks.points) <= SOLVABLE_VALUES else []
    return Summary(
        split, stage, mean, entered, split.ids(atoms, atoms & (split.category > 0), *few)
    )
