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


def checks_table(old: Side, new: Side, paired: bool) -> pl.DataFrame:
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
    # Rows near the line come and go by chance: in a check that was breached already, and from one
    # sample of cases to the next.
    apart = (pl.col("low") > pl.col("old_high")) | (pl.col("old_low") > pl.col("high"))
    by_chance = ~apart.fill_null(False) & (was == "inconclusive") & (not paired)
    same, first = name.is_in(alike), ~name.is_in(breached)
    cases = [
        (
            fresh & (~same | was.is_null()),
            "unsettled",
            "The old audit did not make the same check.",
        ),
        (fresh & first & by_chance, "unsettled", "It was inconclusive, and may not have moved."),
        (fresh & (first | (was == "meets")), "worse", "It is newly breached."),
        (same & (was == "breaches") & (now == "meets"), "better", "It was breached, and is met."),
        (pl.lit(True), "unclear", "It is neither newly breached nor newly met."),
    ]
    outcome, reason = (
        pl.coalesce(pl.when(case[0]).then(pl.lit(case[place])) for case in cases)
        for place in (1, 2)
    )
    earlier = earlier.select(*_ROW, old_verdict="verdict", old_low="low", old_high="high")
    severities = {check.name: check.severity for check in after.checks}
    return (
        _verdicts(new)
        .rename({"verdict": "new_verdict"})
        .join(earlier, _ROW, "left", maintain_order="left")
        .select(
            *NAMES,
            *("check_name", "metric", "old_verdict", "new_verdict"),
            outcome.alias("outcome"),
            reason.alias("reason"),
            name.replace(severities).alias("severity"),
            *("owner", "action"),
        )
    )
