"""What users stored keeps opening. Each numbered folder was written in that format version, and is
never rewritten."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fairpath as fp

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]"))


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_stored_count_file_gives_the_counts_of_its_stored_audit(stored):
    saved = fp.load(stored / "audit")
    counts = saved.stages.select("group_name", "label", "stage", "entered", "passed", "withdrawn")
    assert counts["entered"][0] == 2572
    for contract in (stored / "contract.yaml", saved.contract):
        assert fp.audit(stored / "counts.parquet", contract).stages[counts.columns].equals(counts)


def test_a_stored_count_file_keeps_every_kind_of_facet():
    stored = Path(__file__).parent / "1-facets"
    saved, again = (
        fp.load(stored / "audit"),
        fp.audit(stored / "counts.parquet", stored / "contract.yaml"),
    )
    figures = pl.selectors.by_name(
        "numerator", "denominator", "mean", "median", "version", require_all=False
    )
    for name in [
        "metrics",
        "reasons",
        "exposure",
        "thresholds",
        "referrals",
        "measures",
        "appeals",
        "trend",
        "versions",
    ]:
        expected = saved.tables[name].select(figures)
        assert expected.height
        assert_frame_equal(again.tables[name].select(figures), expected)
