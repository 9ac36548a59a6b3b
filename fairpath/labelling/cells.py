"""What the audit makes of each cell of a tally, before it adds like cells together."""

from dataclasses import replace

import polars as pl

from fairpath.contract.stages import Label
from fairpath.counting.keys import Plan
from fairpath.paths.trace import LABEL, WEIGHT, Paths, trace

_NUMBER = "\0cell"


def cell_by_cell(paths: Paths) -> pl.DataFrame:
    """The part, groups and states of each row of `paths.tally.cells`, in the same order.

    `trace` keeps cells of different weights apart, so each is given its number as a weight.
    """
    label = Label.model_construct(column=_NUMBER, weight=_NUMBER)
    plan = Plan(paths.plan.contract.model_copy(update={"label": label, "strata": {}}))
    assert plan.label and plan.weight
    cells = paths.tally.cells.with_columns(
        pl.lit("yes").alias(plan.label.key(plan.label.passed).name),
        (pl.row_index() + 1).cast(pl.String).alias(plan.weight.name),
    )
    traced = trace(replace(paths.tally, cells=cells), plan).details[WEIGHT]
    assert traced.height == cells.height
    return traced.sort(WEIGHT).drop(WEIGHT, LABEL)
