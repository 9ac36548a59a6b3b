import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

from fairpath.cli import main


@pytest.fixture
def one():
    """The offers of a lone candidate."""

    def offers(*utilities, **columns):
        parties = [f"p{n}" for n in range(len(utilities))]
        given = {"candidate": "x", "party": parties, "utility": list(utilities), **columns}
        return pl.DataFrame(given, strict=False)

    return offers


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, in a folder that holds the example."""
    example = Path("data/fixtures/offers.csv")
    (tmp_path / example).parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / example, tmp_path / example)
    monkeypatch.chdir(tmp_path)

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["fairpath", "bargain", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return command
