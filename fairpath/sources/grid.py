"""The rows under a header, of a text file or a sheet, as batches of cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fairpath.contract.format import Format
from fairpath.errors import InputError
from fairpath.matching import BLANKS, name_key
from fairpath.sources import noncases
from fairpath.sources.headers import filled
from fairpath.sources.records import Row
from fairpath.sources.tally import Event, Tally
from fairpath.wording import counted


@dataclass(frozen=True)
class Grid:
    """One reading of a table."""

    where: str
    header: Row
    positions: Mapping[str, int]
    """Of the columns to read, by slot."""
    widths: range
    """How many cells a row may have. Those beyond the header must be empty."""
    format: Format
    tally: Tally

    def batch(self, rows: Iterable[Row]) -> pl.DataFrame:
        kept = [cells for row in rows if (cells := self.case(row)) is not None]
        columns = {key: [cells[at] for cells in kept] for key, at in self.positions.items()}
        return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))

    def last_batch(self, rows: Sequence[Row]) -> pl.DataFrame:
        """The rows that end the table, where a footer would be."""
        if self.format.footers == "skip":
            rows = rows[: noncases.footer_start(rows, len(filled(self.header.cells)), self.tally)]
        return self.batch(rows)

    def case(self, row: Row) -> list[str] | None:
        """The row's cells, one for each column at least; None if it is no case."""
        cells, names = row.cells, self.header.cells
        label = next((cell for cell in cells if cell.strip(BLANKS)), "")
        if event := self._why_no_case(row, label):
            self.tally.add(event, row.line)
            return None
        if 0 < len(label) < 30 and self.format.footers == "skip" and noncases.is_total(cells):
            self.tally.add(Event.DOUBTFUL, row.line)
        if len(cells) == len(names) and len(cells) in self.widths:
            return cells
        return self._fitted(row)

    @property
    def blank(self) -> Event:
        """With one column, an empty value and a blank line look the same."""
        return Event.LONE_BLANK if len(self.header.cells) == 1 else Event.BLANK

    @cached_property
    def _name_keys(self) -> set[str]:
        return set(map(name_key, self.header.cells))

    def _why_no_case(self, row: Row, label: str) -> Event | None:
        """`label` is the row's first filled cell."""
        if not label:
            return self.blank
        if name_key(label) in self._name_keys and noncases.is_header(row.cells, self.header.cells):
            self._refuse_other_order(row)
            return Event.HEADER
        is_first = row.line == self.header.line + 1
        return Event.RULE if is_first and noncases.is_rule(row.cells) else None

    def _refuse_other_order(self, row: Row) -> None:
        if any(
            name_key(cell) != name_key(name)
            for cell, name in zip(row.cells, self.header.cells, strict=False)
        ):
            raise InputError(
                f"{self.where} {self.tally.unit} {row.line} repeats the header with its columns "
                "in another order. Save each table as a file of its own."
            )

    def _fitted(self, row: Row) -> list[str]:
        width, found = len(self.header.cells), len(row.cells)
        start = (
            f"{self.where} {self.tally.unit} {row.line} has {counted(found, 'field')}, but "
            f"{'format.columns lists' if self.format.columns else 'the header has'} {width:,}."
        )
        if found >= self.widths.stop or filled(row.cells[width:]):
            raise InputError(
                f"{start} Quote any value that holds the separator, or name every column."
            )
        if found < self.widths.start:
            if self.format.short_rows == "refuse":
                raise InputError(
                    f"{start} If the file is whole and its last fields are empty there, set "
                    "format.short_rows to pad. If the line is no case, delete it."
                )
            self.tally.add(Event.PADDED, row.line)
        return row.cells + [""] * (width - found)
