"""The manual's examples run, its links lead somewhere, and it names every column."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import fairpath as fp
from fairpath.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name", ["README.md", "docs/usage.md", "docs/scale.md", "docs/walkthrough.md"]
)
def test_examples_run(name, checkout, monkeypatch):
    lines = "".join(blocks(ROOT / name, "sh")).splitlines()
    commands = [shlex.split(line) for line in lines if line.startswith("fairpath ")]
    assert commands
    for command in commands:
        monkeypatch.setattr(sys, "argv", command)
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code in (0, 1), command
    for code in blocks(ROOT / name, "python"):
        exec(code, {})


def test_the_readme_quotes_the_demo_as_it_is(checkout):
    result = fp.audit("data/fixtures/credit.parquet", "data/fixtures/credit.yaml")
    assert result.summary().startswith(blocks(ROOT / "README.md", "text")[0])


def test_links_lead_to_pages_and_the_readme_lists_them_all():
    linked = {
        page: {
            page.parent / to
            for to in re.findall(r"\]\(([\w/.-]+)[#)]", page.read_text(encoding="utf-8"))
        }
        for page in PAGES
    }
    assert [to for each in linked.values() for to in each if not to.exists()] == []
    assert set(PAGES[1:]) <= linked[PAGES[0]]


def test_every_column_of_every_table_is_described(checkout):
    results = [
        fp.audit("data/fixtures/benefits.csv", "data/fixtures/benefits.yaml"),
        fp.audit("data/fixtures/credit.parquet", "data/fixtures/credit.yaml", strata=["sex"]),
    ]
    columns = {c for result in results for table in result.tables.values() for c in table.columns}
    pages = (ROOT / "docs" / f"{name}.md" for name in ("tables", "inside", "trends"))
    named = set(re.findall(r"`(\w+)`", "".join(p.read_text(encoding="utf-8") for p in pages)))
    named |= {f"{name}_difference" for name in ("mean", "auc", "brier_score")}
    named |= {name + end for name in named for end in ("_low", "_high")}
    assert [c for c in columns if not c.startswith("by_") and c not in named] == []
