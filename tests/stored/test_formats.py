"""What users stored keeps opening. Each numbered folder was written in that format version, and is
never rewritten."""

from pathlib import Path

import pytest

import fairpath as fp

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_stored_count_file_gives_the_counts_of_its_stored_audit(stored):
    saved = fp.load(stored / "audit")
    counts = saved.stages.select("group_name", "label", "stage", "entered", "passed", "withdrawn")
    assert counts["entered"][0] == 2572
    for contract in (stored / "contract.yaml", saved.contract):
        assert fp.audit(stored / "counts.parquet", contract).stages[counts.columns].equals(counts)
