"""All the tables of one audit, unmasked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from fairpath.analyses.adjusted import Strata, adjusted_table
from fairpath.analyses.attempts import attempts_table
from fairpath.analyses.baselines import Baselines
from fairpath.analyses.checks import checks_table, judged
from fairpath.analyses.comparisons import comparisons
from fairpath.analyses.estimates import estimate
from fairpath.analyses.impact import impact_table
from fairpath.analyses.inside.checks import inside_check
from fairpath.analyses.inside.look import look_inside
from fairpath.analyses.ledger import ledger_table
from fairpath.analyses.metrics import gaps_table, metrics_table
from fairpath.analyses.parity import parity_table
from fairpath.analyses.scenarios import scenario_tables
from fairpath.analyses.stages import stages_table
from fairpath.analyses.table import Table
from fairpath.analyses.trend import dated_check, trend_table
from fairpath.analyses.versions import versions_table
from fairpath.contract.checks import Check
from fairpath.names import INSIDE_METRICS
from fairpath.paths.trace import Paths
from fairpath.rollup.counts import Counts
from fairpath.rollup.periods import Periods, by_period


@dataclass(frozen=True)
class Measured:
    paths: Paths
    counts: Counts
    tables: Mapping[str, Table]
    periods: Periods | None
    plain: Mapping[str, pl.DataFrame]
    """The tables that hold no figure."""

    def unmasked(self) -> dict[str, pl.DataFrame]:
        return {name: table.finished() for name, table in self.tables.items()} | dict(self.plain)


def measure(paths: Paths, counts: Counts) -> Measured:
    contract = paths.plan.contract
    estimates = estimate(counts, contract)
    strata = Strata.of(estimates, counts.strata) if counts.strata else None
    seen, periods, baselines = look_inside(paths, estimates), None, None
    if contract.period:
        periods = by_period(paths, counts)
        baselines = Baselines(periods, estimate(periods.counts, contract), contract.period)

    def rows(check: Check) -> Iterable[Table]:
        if check.metric in INSIDE_METRICS:
            return inside_check(seen, check)
        if baselines and check.is_dated:
            return [dated_check(baselines, check)]
        return [judged(comparisons(estimates, strata, check))]

    tables = {
        "stages": stages_table(estimates),
        "metrics": metrics_table(estimates),
        "gaps": gaps_table(estimates),
        "ledger": ledger_table(estimates),
        "checks": checks_table(estimates, [t for check in contract.checks for t in rows(check)]),
        "impact": impact_table(estimates),
        "parity": parity_table(estimates),
    }
    if strata:
        tables["adjusted"] = adjusted_table(strata)
    if contract.events:
        tables["attempts"] = attempts_table(estimates)
    for name, found in seen.tables.items():
        if name in tables:
            tables[name] = replace(tables[name].then(found), finish=_in_order)
        else:
            tables[name] = found[0].then(found[1:])
    if contract.scenarios:
        tables |= scenario_tables(estimates)
    if baselines:
        tables["trend"] = trend_table(baselines)
    plain = {"versions": versions_table(paths)} if contract.versions else {}
    return Measured(paths, counts, tables, periods, plain)


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    """Moves the rows that were added to a core table to their group and stage."""
    group = [name for name in table.columns if name.startswith(("by_", "within_", "label"))]
    first = pl.int_range(pl.len()).alias("row")
    ordered = table.with_columns(first).with_columns(pl.col("row").min().over(group))
    return ordered.sort("row", "stage_order", maintain_order=True).drop("row")
