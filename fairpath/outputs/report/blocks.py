"""What a report is made of. Every string is plain text, which each format escapes in its own way."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

Row = dict[str, Any]
#: However many groups an audit has, no table of the report is longer.
MOST_ROWS = 60


@dataclass(frozen=True)
class Badge:
    """A verdict or status. Its `kind` picks a colour and a sign, and its text says the same."""

    kind: str
    text: str

    def __str__(self) -> str:
        return self.text


Cell = str | Badge


@dataclass(frozen=True)
class Grid:
    """A table."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    figures: Container[int] = ()
    """The columns that are set to the right."""
    note: str = ""
    shown: int = 8
    """The rows past this many are folded. With 0, the whole table is."""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    spec: Mapping[str, Any]
    """Vega-Lite. Users' text is in its data, and nowhere else."""
    table: Grid


@dataclass(frozen=True)
class Fact:
    name: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Facts:
    facts: Sequence[Fact]
    prominent: bool = False


@dataclass(frozen=True)
class Points:
    """A list."""

    title: str
    items: Sequence[str]
    ordered: bool = False


@dataclass(frozen=True)
class Beside:
    """Blocks that stand side by side where there is room."""

    blocks: Sequence[Chart | Grid | Points]


#: A string is a paragraph.
Block = str | Grid | Chart | Facts | Points | Beside


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class Opening:
    """The first screen."""

    title: str
    subtitle: str
    verdict: Badge
    grounds: str
    """What the verdict rests on."""
    headline: str
    answers: Sequence[Fact]
    further: Sequence[str]
    notice: str
    """That the report is unmasked, if it is."""


@dataclass(frozen=True)
class Report:
    opening: Opening
    sections: Sequence[Section]


def grid_of(
    title: str,
    frame: pl.DataFrame,
    columns: Mapping[str, Callable[[Row], Cell]],
    *,
    source: str,
    figures: Container[int] = (),
    note: str = "",
    shown: int = 8,
) -> Grid:
    """The first rows of a frame, which should be the worst. `source` names the table with all."""
    rows = [[cell(row) for cell in columns.values()] for row in frame.head(MOST_ROWS).to_dicts()]
    if frame.height > MOST_ROWS:
        note += f" This lists {MOST_ROWS} of {frame.height:,} rows; the table '{source}' has all."
    return Grid(title, list(columns), rows, figures, note.strip(), shown)
