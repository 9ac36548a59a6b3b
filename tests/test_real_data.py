"""Published figures, from public files that are kept outside the repository."""

from pathlib import Path

import pytest

import fairpath as fp

DATA = Path(__file__).parents[2] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not here")


def test_compas_gives_propublicas_false_positive_rates():
    flagged = {"name": "flagged", "column": "score_text", "passed": ["Medium", "High"]}
    result = fp.audit(
        DATA / "compas.csv", groups=["race"], stages=[flagged], label="two_year_recid"
    )
    rows = result.metrics.filter(stage="flagged", metric="false_positive_rate")
    rates = dict(rows.select("group_name", "value").iter_rows())
    assert (rates["African-American"], rates["Caucasian"]) == (805 / 1795, 349 / 1488)


def test_berkeleys_gap_turns_round_within_departments():
    admitted = {"name": "admitted", "column": "Admit", "passed": "Admitted"}
    result = fp.audit(
        DATA / "ucb_admissions.csv",
        count="Freq",
        groups=["Gender"],
        strata=["Dept"],
        stages=[admitted],
    )
    row = (
        result.tables["adjusted"]
        .filter(stage="admitted", metric="selection_rate")
        .row(0, named=True)
    )
    assert row["crude_ratio"] == pytest.approx((557 / 1835) / (1198 / 2691))
    assert row["reversed"]
