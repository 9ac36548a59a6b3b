"""All the tables of one audit, unmasked."""

from collections.abc import Mapping
from dataclasses import dataclass

from fairpath.analyses.adjusted import Strata, adjusted_table
from fairpath.analyses.attempts import attempts_table
from fairpath.analyses.checks import checks_table
from fairpath.analyses.estimates import estimate
from fairpath.analyses.impact import impact_table
from fairpath.analyses.ledger import ledger_table
from fairpath.analyses.metrics import gaps_table, metrics_table
from fairpath.analyses.parity import parity_table
from fairpath.analyses.scenarios import scenario_tables
from fairpath.analyses.stages import stages_table
from fairpath.analyses.table import Table
from fairpath.paths.trace import Paths
from fairpath.rollup.counts import Counts


@dataclass(frozen=True)
class Measured:
    paths: Paths
    counts: Counts
    tables: Mapping[str, Table]


def measure(paths: Paths, counts: Counts) -> Measured:
    contract = paths.plan.contract
    estimates = estimate(counts, contract)
    strata = Strata.of(estimates, counts.strata) if counts.strata else None
    tables = {
        "stages": stages_table(estimates),
        "metrics": metrics_table(estimates),
        "gaps": gaps_table(estimates),
        "ledger": ledger_table(estimates),
        "checks": checks_table(estimates, strata),
        "impact": impact_table(estimates),
        "parity": parity_table(estimates),
    }
    if strata:
        tables["adjusted"] = adjusted_table(strata)
    if contract.events:
        tables["attempts"] = attempts_table(estimates)
    if contract.scenarios:
        tables |= scenario_tables(estimates)
    return Measured(paths, counts, tables)
