"""Turns a result into what may be written and printed."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from fairpath.analyses.measure import Measured
from fairpath.analyses.table import Table
from fairpath.disclosure.asides import Asides
from fairpath.disclosure.pattern import Pattern, protect
from fairpath.disclosure.published import Published
from fairpath.disclosure.verify import Unsafe
from fairpath.names import RELIABLE_FROM, Verdict
from fairpath.paths.trace import Paths
from fairpath.quality.findings import Finding, quality_table
from fairpath.rollup.groups import Bools

#: The columns that name things or come from the contract, and the verdicts, which always stay.
#: Every other column must say what it rests on, or nothing is published.
_NOT_FIGURES = pl.selectors.matches(
    "(?s)^(by_.*|within_.*|grouped_by|group_name|label|stage|stage_order|metric|measure|reference"
    "|check_name|rule|threshold|adjusted|compared_with|verdict|reason|owner|action"
    "|severity|scenario|assumption|suppressed|unreliable)$"
)


def _in_any(marks: Bools) -> pl.Series:
    return pl.Series(np.asarray(marks.any(axis=1)))


def mask(table: Table, pattern: Pattern) -> tuple[pl.DataFrame, int]:
    """The table as it may be shown, and how many of its figures are masked."""
    declared = [column for columns in table.rests_on for column in columns]
    if undeclared := table.frame.drop(declared).drop(_NOT_FIGURES).columns:
        raise Unsafe(f"{undeclared} do not say what they rest on")
    # Of the tables with label metrics, only `stages` counts labelled cases without their weights.
    weighted = pattern.by_id if "population" in table.frame else pattern.weighted_by_id
    masked = {
        columns: _in_any((weighted if totals.shape[1] > 1 else pattern.by_id)[totals])
        | pl.Series(withheld)
        for columns, (totals, withheld) in table.rests_on.items()
    }
    hidden = pattern.by_id[table.denominators]
    low = pattern.cube.counts[table.denominators] < RELIABLE_FROM
    # The flag says which side of a line a denominator is on, so it is hidden along with it.
    unreliable = pl.when(_in_any(low & ~hidden)).then(True)
    frame = table.frame.with_columns(
        *(pl.when(~rows).then(c).alias(c) for columns, rows in masked.items() for c in columns),
        suppressed=pl.any_horizontal(masked.values()),
        unreliable=unreliable.when(~_in_any(hidden)).then(False),
    )
    return frame, sum(len(columns) * int(rows.sum()) for columns, rows in masked.items())


def publish(
    paths: Paths,
    findings: Sequence[Finding],
    measured: Measured | None,
    verdict: Verdict | None,
    *,
    unmasked: bool,
) -> Published:
    """`measured` is None for a run that ended with the data checks."""
    contract, found = paths.plan.contract, measured.tables if measured else {}
    if unmasked:
        tables = {name: table.finish(table.frame) for name, table in found.items()}
        tables["quality"] = quality_table(findings)
        return Published(contract, verdict, tables, tuple(map(asdict, paths.tally.inputs)), None)
    pattern = protect(paths, measured.counts) if measured else None
    masked = {name: mask(table, pattern) for name, table in found.items() if pattern}
    asides = Asides(paths, findings, pattern)
    tables = {name: found[name].finish(frame) for name, (frame, _) in masked.items()}
    tables["quality"] = quality_table(findings, asides.may_show)
    masking: dict[str, Any] = {
        "rule": "No count from 1 to min_count - 1 can be worked out exactly from this output.",
        "min_count": contract.disclosure.min_count,
        "coarse": bool(pattern and pattern.coarse),
        "figures": {n: t.frame.height * sum(map(len, t.rests_on)) for n, t in found.items()},
        "figures_masked": {name: hidden for name, (_, hidden) in masked.items()},
    }
    return Published(contract, verdict, tables, asides.inputs(), masking)
