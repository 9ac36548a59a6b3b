"""The table `checks`, and the audit's verdict."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairpath import limits
from fairpath.analyses.estimates import Estimates, Rates
from fairpath.analyses.rules import claims
from fairpath.analyses.table import Figures, Table, beside, build, key_columns, named
from fairpath.contract.checks import Check
from fairpath.contract.model import grouping_of, path_of, place_of
from fairpath.errors import ContractError
from fairpath.matching import name_key
from fairpath.names import EACH, RELIABLE_FROM, VERDICTS, Verdict
from fairpath.rollup.groups import NO_GROUP, Bools, Ints
from fairpath.stats.rates import Floats
from fairpath.stats.significance import holm
from fairpath.wording import quoted

#: Each way that a comparison can come out. Reasons hold no figure, so they are never masked.
_OUTCOMES: dict[str, tuple[Verdict, str]] = {
    "too few": ("not_assessable", "A denominator is under min_cases."),
    "both zero": ("not_assessable", "Both rates are zero, so they have no ratio."),
    "value beyond": ("breaches", "The value is beyond the threshold."),
    "value within": ("meets", "The value is within the threshold."),
    "beyond": ("breaches", "The whole interval is beyond the threshold."),
    "within": ("meets", "The whole interval is within the threshold."),
    "corrected": (
        "inconclusive",
        "The interval is beyond the threshold, but the one-sided test is not significant after "
        "Holm's correction for this check's comparisons.",
    ),
    "spans": ("inconclusive", "The interval spans the threshold."),
}
_SEVERITY = np.array([VERDICTS.index(verdict) for verdict, _ in _OUTCOMES.values()])


@dataclass(frozen=True)
class _Comparisons:
    group: Ints
    other: Ints
    """NO_GROUP for a rule on the value alone."""
    stage: Ints

    def at(self, index: Ints) -> "_Comparisons":
        return _Comparisons(self.group[index], self.other[index], self.stage[index])

    def rates(self, estimates: Estimates, check: Check) -> tuple[Rates, Rates]:
        metric = estimates.metrics.index(check.metric)
        other = np.where(self.other == NO_GROUP, self.group, self.other)
        own, theirs = (estimates.rates.at((g, self.stage, metric)) for g in (self.group, other))
        return own, theirs


def _eligible(estimates: Estimates, check: Check) -> Bools:
    groups = estimates.counts.groups
    eligible = groups.known.copy()
    for name, values in check.exclude.items():
        grouped = groups.attributes[place := place_of(estimates.contract, name)]
        codes = [list(grouped.sizes).index(g) for g in map(grouped.find, values) if g]
        eligible &= ~np.isin(groups.codes[:, place], codes)
    return eligible


def _comparisons(estimates: Estimates, check: Check) -> _Comparisons:
    groups, names = estimates.counts.groups, estimates.counts.slots.stage_names
    stages = [
        at for at, name in enumerate(names) if name_key(check.stage) in (EACH, name_key(name))
    ]
    chosen = {grouping_of(estimates.contract, by) for by in check.by} or groups.groupings
    eligible, metric = _eligible(estimates, check), estimates.metrics.index(check.metric)
    found, size = [np.empty((3, 0), np.int64)], 0
    for grouping in chosen:
        members = groups.members(grouping)[eligible[groups.members(grouping)]]
        for stage in stages:
            yardstick = members == groups.reference[members]
            if check.against == "best":
                yardstick |= estimates.rates.seen.n[members, stage, metric] >= RELIABLE_FROM
            others = np.array([NO_GROUP]) if check.rule.endswith("value") else members[yardstick]
            if (size := size + len(members) * len(others)) > limits.COMPARISONS:
                raise ContractError(
                    f"The check {quoted(check.name)} makes more than the limit of "
                    f"{limits.COMPARISONS:,} comparisons. Narrow its `by` or `stage`, or use "
                    "`against: reference`."
                )
            pairs = np.stack(np.meshgrid(members, others, [stage])).reshape(3, -1)
            found.append(pairs[:, pairs[0] != pairs[1]])
    return _Comparisons(*np.concatenate(found, axis=1))


def _outcomes(estimates: Estimates, check: Check, own: Rates, other: Rates) -> tuple[Ints, Floats]:
    """Each comparison's place in _OUTCOMES, and how far within the threshold its value is."""
    ways = claims(check, own.seen, other.seen)
    tests: dict[str, Bools] = {
        "too few": np.minimum(own.denominator, other.denominator) < check.min_cases,
        "both zero": (own.value + other.value == 0) & check.rule.endswith("ratio"),
    }
    assessable = ~(tests["too few"] | tests["both zero"])
    if check.basis == "point":
        tests["value beyond"] = np.any([way.value_is_low() for way in ways], axis=0)
        tests["value within"] = assessable
    else:
        under, clear = zip(*(way.interval_is(estimates.z) for way in ways), strict=True)
        p = np.ones(len(assessable))
        p[assessable] = holm(np.sum([way.p_value() for way in ways], axis=0)[assessable])
        beyond = np.any(under, axis=0)
        tests["beyond"] = beyond & (p <= float(1 - estimates.contract.confidence))
        tests["within"] = np.all(clear, axis=0)
        tests["corrected"] = beyond
    places = [list(_OUTCOMES).index(name) for name in tests]
    outcome = np.select(list(tests.values()), places, list(_OUTCOMES).index("spans"))
    return outcome, np.min([way.margin() for way in ways], axis=0)


def _judged(estimates: Estimates, check: Check) -> Table:
    counts, every = estimates.counts, _comparisons(estimates, check)
    outcome, margin = _outcomes(estimates, check, *every.rates(estimates, check))
    not_reference = every.other != counts.groups.reference[every.group]
    order = np.lexsort(
        (every.other, not_reference, margin, _SEVERITY[outcome], every.stage, every.group)
    )
    row = (every.group * len(estimates.stages) + every.stage)[order]
    worst = order[np.unique(row, return_index=True)[1]]
    rows, outcome = every.at(worst), outcome[worst]
    own, other = rows.rates(estimates, check)
    if check.rule.endswith("value"):
        figures = (own.value, *own.interval(estimates.z))
    else:
        figures = (own.ratio if check.rule.endswith("ratio") else own.difference)(
            other, estimates.z
        )
    contract = estimates.contract
    owners = [
        *(stage.owner or contract.about.owner for stage in path_of(contract)),
        contract.about.owner,
    ]
    verdicts, reasons = zip(*_OUTCOMES.values(), strict=True)
    return build(
        counts,
        estimates.min_count,
        key_columns(counts, rows.group, rows.stage).with_columns(
            check_name=pl.lit(check.name),
            metric=pl.lit(check.metric),
            rule=pl.lit(check.rule),
            threshold=pl.lit(float(check.threshold)),
            compared_with=counts.groups.names(rows.other),
        ),
        Figures(
            dict(zip(("value", "low", "high"), figures, strict=True)),
            beside(own.totals, other.totals),
        ),
        pl.DataFrame(
            {
                "verdict": named(verdicts, outcome),
                "reason": named(reasons, outcome),
                "owner": named(owners, rows.stage),
                "action": named([check.action], np.zeros(len(outcome))),
            }
        ),
        denominators=beside(own.denominator, other.denominator),
    )


def checks_table(estimates: Estimates) -> Table:
    checks = estimates.contract.checks
    # With no checks, one that can have no row still gives the table its columns.
    nobody = {a.name: a.known for a in estimates.counts.groups.attributes}
    blank = Check.model_validate(
        {"name": "-", "metric": "selection_rate", "min_value": 0, "exclude": nobody}
    )
    tables = [_judged(estimates, check) for check in checks or [blank]]
    return Table(
        pl.concat(table.frame for table in tables),
        {name: np.concatenate([t.rests_on[name] for t in tables]) for name in tables[0].rests_on},
    )


def overall_verdict(checks: pl.DataFrame, names: list[str]) -> Verdict | None:
    if not names:
        return None
    verdicts = set(checks["verdict"])
    if "breaches" in verdicts:
        return "breaches"
    met = set(checks.filter(pl.col("verdict") == "meets")["check_name"])
    return "meets" if "inconclusive" not in verdicts and met == set(names) else "inconclusive"
