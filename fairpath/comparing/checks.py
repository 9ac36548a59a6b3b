"""The table `checks`: the verdicts before and after, and which breaches are new."""

import polars as pl

from fairpath.comparing.differences import label_differs
from fairpath.comparing.sides import NAMES, Side, keyed
from fairpath.contract.checks import Check
from fairpath.names import LABEL_METRICS, VERDICTS

_ROW = ["check_name", "group", "step"]


def _verdicts(side: Side) -> pl.DataFrame:
    """The worst, should a check have several rows for one group and stage."""
    rows = keyed(side.audit.checks).with_row_index("place")
    worst = rows.sort(pl.col("verdict").cast(pl.Enum(VERDICTS)), "place").unique(_ROW, keep="first")
    return worst.sort("place")


def _terms(check: Check) -> dict[str, object]:
    return check.model_dump(exclude={"action", "severity"})


def checks_table(old: Side, new: Side) -> pl.DataFrame:
    before, after = old.audit.contract, new.audit.contract
    terms, relabelled = list(map(_terms, before.checks)), label_differs(before, after)
    alike = [
        check.name
        for check in after.checks
        if _terms(check) in terms
        and not (relabelled and check.metric in (*LABEL_METRICS, "equalized_odds"))
    ]
    earlier, name = _verdicts(old), pl.col("check_name")
    breached = earlier.filter(verdict="breaches")["check_name"].implode()
    was, now = pl.col("old_verdict"), pl.col("new_verdict")
    fresh = (now == "breaches") & was.ne_missing("breaches")
    # In a check that was breached already, rows near the line come and go by chance.
    outcome = (
        pl.when(fresh & name.is_in(alike) & ((was == "meets") | ~name.is_in(breached)))
        .then(pl.lit("worse"))
        .when(fresh & (~name.is_in(alike) | was.is_null()))
        .then(pl.lit("unsettled"))
        .when(name.is_in(alike) & (was == "breaches") & (now == "meets"))
        .then(pl.lit("better"))
        .otherwise(pl.lit("unclear"))
    )
    severities = {check.name: check.severity for check in after.checks}
    return (
        _verdicts(new)
        .rename({"verdict": "new_verdict"})
        .join(earlier.select(*_ROW, old_verdict="verdict"), _ROW, "left", maintain_order="left")
        .select(
            *NAMES,
            *("check_name", "metric", "old_verdict", "new_verdict"),
            outcome.alias("outcome"),
            name.replace(severities).alias("severity"),
            *("owner", "action"),
        )
    )
