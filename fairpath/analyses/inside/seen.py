"""What is found inside a stage, and what it is found from."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fairpath.analyses.estimates import Estimates, Rated
from fairpath.analyses.inside.numbers import Summary
from fairpath.analyses.inside.shares import RateRows, Share, rated, rates_of, yardsticks
from fairpath.analyses.rates import Rates
from fairpath.analyses.table import Figures, Table, build, key_columns
from fairpath.contract.model import Contract
from fairpath.matching import match_key
from fairpath.paths.trace import Paths
from fairpath.rollup.breakdown import Breakdown, Totals

#: A metric, its stage, and the match key of the reason, measure, cut-off or referral, if any.
Subject = tuple[str, int, str]


@dataclass(frozen=True)
class Seen:
    """Each analysis adds its rows and its subjects here."""

    paths: Paths
    estimates: Estimates
    tables: dict[str, list[Table]] = field(default_factory=dict)
    subjects: dict[Subject, Rated | Summary] = field(default_factory=dict)
    """What the contract's checks are about."""

    @property
    def contract(self) -> Contract:
        return self.estimates.contract

    @property
    def labelled(self) -> bool:
        """A weighted sample's labels are left out: unweighted, they would give wrong figures."""
        return self.contract.label is not None and self.contract.label.weight is None

    @property
    def labels_stand_in(self) -> bool:
        return self.contract.label is not None and self.contract.label.missing is not None

    def add(self, name: str, table: Table) -> None:
        self.tables.setdefault(name, []).append(table)

    def offer(
        self, metric: str, stage: int, source: Totals, rates: Rates, item: int, of: object = ""
    ) -> None:
        """Lets a check be about one item of rates that are by group and item."""
        if any(check.metric == metric for check in self.contract.checks):
            one = rates.at((slice(None), [item]))
            self.subjects[metric, stage, match_key(str(of))] = rated(
                self.contract, source, stage, [metric], one
            )

    def rate_rows(
        self, breakdown: Breakdown, stage: int, items: pl.DataFrame, shares: list[Share]
    ) -> RateRows:
        return RateRows(self.contract, breakdown, stage, items, rates_of(breakdown, shares))

    def add_summaries(
        self, name: str, lead: Summary, *parts: Figures | pl.DataFrame, **keys: str
    ) -> None:
        """A row for each group."""
        breakdown, groups = lead.breakdown, lead.breakdown.groups
        every, (other, has_other) = np.arange(len(groups)), yardsticks(groups)
        named = key_columns(breakdown, every, 0 * every + lead.stage).with_columns(
            **{key: pl.lit(value) for key, value in keys.items()},
            reference=groups.names(np.where(has_other, other, -1)),
        )
        least = self.contract.disclosure.min_count
        self.add(name, build(breakdown, least, named, *parts, denominators=lead.cases))
