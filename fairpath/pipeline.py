"""An audit, step by step."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from fairpath.analyses.checks import overall_verdict
from fairpath.analyses.measure import measure
from fairpath.contract.load import ContractLike, load_contract
from fairpath.contract.model import Contract
from fairpath.counting.count import count
from fairpath.counting.keys import Plan
from fairpath.counting.local import Progress
from fairpath.errors import QualityError
from fairpath.paths.trace import Paths, trace
from fairpath.quality.findings import Finding, failure_message, quality_table
from fairpath.quality.inspect import inspect
from fairpath.result import Result
from fairpath.rollup.query import roll_up
from fairpath.sources import Log


def audit(log: Log, contract: ContractLike | None = None, **keys: Any) -> Result:
    """Audits a log.

    `log` is a file, folder, glob or list of them, or a Polars, pandas, Arrow or DuckDB frame.
    `contract` is a path, a dict or a Contract. Keywords are contract keys, and override it.

    Raises ContractError, InputError, or QualityError if a data check stops the audit.
    """
    return conclude(examine(log, load_contract(contract, keys)))


def validate(log: Log, contract: ContractLike | None = None, **keys: Any) -> pl.DataFrame:
    """Runs the data checks alone, and gives the `quality` table. Raises as `audit` does."""
    return examine(log, load_contract(contract, keys)).passed()


@dataclass(frozen=True)
class Examined:
    """A log that has been counted and checked."""

    paths: Paths
    findings: list[Finding]

    @property
    def stopped(self) -> bool:
        return any(finding.status == "failed" for finding in self.findings)

    def passed(self) -> pl.DataFrame:
        quality = quality_table(self.findings)
        if self.stopped:
            raise QualityError(failure_message(quality), quality)
        return quality


def examine(log: Log, contract: Contract, progress: Progress | None = None) -> Examined:
    plan = Plan(contract)
    paths = trace(count(log, plan, progress), plan)
    return Examined(paths, inspect(paths))


def conclude(examined: Examined) -> Result:
    quality, contract = examined.passed(), examined.paths.plan.contract
    measured = measure(examined.paths, roll_up(examined.paths))
    tables = {name: table.frame for name, table in measured.tables.items()} | {"quality": quality}
    verdict = overall_verdict(tables["checks"], [check.name for check in contract.checks])
    return Result(contract, verdict, tables, examined.findings, measured)
