"""Masks what rests on small counts."""

from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from fairpath.analyses.measure import Measured
from fairpath.analyses.table import Table
from fairpath.disclosure.published import Published
from fairpath.names import Verdict
from fairpath.paths.trace import Paths
from fairpath.quality.findings import Finding, quality_table


def _masked(table: Table) -> pl.DataFrame:
    figures = [column for columns in table.rests_on for column in columns]
    return table.frame.with_columns(
        pl.when(~pl.col("suppressed")).then(c).alias(c) for c in figures
    )


def publish(
    paths: Paths,
    findings: Sequence[Finding],
    measured: Measured | None,
    verdict: Verdict | None,
    *,
    unmasked: bool,
) -> Published:
    """`measured` is None for a run that stopped at the data checks."""
    contract = paths.plan.contract

    def safe(*counts: int | None) -> bool:
        return unmasked or not any(0 < (n or 0) < contract.disclosure.min_count for n in counts)

    def shown(finding: Finding) -> bool:
        rest = None if finding.of is None else finding.of - (finding.cases or 0)
        return safe(finding.cases, finding.of, rest)

    tables = {
        name: table.finish(table.frame if unmasked else _masked(table))
        for name, table in (measured.tables if measured else {}).items()
    }
    tables["quality"] = quality_table(findings, shown)
    # A file's rows, less the cases audited, are the cases left out.
    rows_safe = safe(paths.cases(), paths.tally.facts.total("left_out"))
    inputs = tuple(asdict(i) | ({} if rows_safe else {"rows": None}) for i in paths.tally.inputs)
    return Published(contract, verdict, tables, not unmasked, inputs)
