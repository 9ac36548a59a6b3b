"""CSV, TSV and their kin, streamed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace

import polars as pl

from fairpath.contract.format import Format
from fairpath.errors import InputError
from fairpath.sources.batches import Batches
from fairpath.sources.columns import Wanted, pick
from fairpath.sources.decoding import text_blocks
from fairpath.sources.grid import Grid
from fairpath.sources.headers import filled, note_top, require_header
from fairpath.sources.parts import Part
from fairpath.sources.records import Cursor, Row
from fairpath.sources.regular import block_end, read_regular
from fairpath.sources.sniffing import Layout
from fairpath.sources.suggested_mark import mark_of
from fairpath.sources.tally import Tally
from fairpath.values.numbers import DecimalMark

#: The end of a file is read record by record, as that is where a footer would be.
TAIL_CHARACTERS = 8_000
_BATCH_CELLS = 500_000


class DelimitedTable:
    """A file of separated text."""

    def __init__(self, part: Part, layout: Layout, whole: bool, wanted: Wanted, format: Format):
        """`whole` says that the layout's sample reached the end of the file."""
        header, below = layout.header.row, layout.below
        self.part, self._format, self._header = part, format, header
        self.columns: Sequence[str] = header.cells
        self.positions: Mapping[str, int] = pick(header.cells, wanted, part.shown)
        require_header(part, layout.header, layout.sample, wanted)
        self.empty = whole and not below
        self.decimal = _decimal_mark(below, layout.dialect.separator)
        self.tally = Tally()
        self._top = Tally()
        note_top(layout.sample, header, self._top)
        self._first_line = header.line or layout.first_line
        usual = _usual_width(header, below)
        self._dialect = replace(layout.dialect, width=usual)
        # Only where every row lacks or adds an empty last field is that the writer's habit.
        # In one row alone, it is as likely a stray separator that has shifted the values.
        self._widths = range(min(usual, len(header.cells)), max(usual, len(header.cells)) + 1)

    def read(self, positions: Mapping[str, int]) -> Batches:
        tally, rows = deepcopy(self._top), 0
        grid = Grid(self.part.shown, self._header, positions, self._widths, self._format, tally)
        with closing(text_blocks(self.part, self._format.encoding, tally)) as blocks:
            cursor = Cursor(blocks)
            cursor.skip_to(self._first_line)
            if self._header.line:
                cursor.row(replace(self._dialect, width=len(self._header.cells)))
            for batch in self._batches(cursor, grid):
                rows += batch.height
                yield batch
        tally.rows, self.tally = rows, tally

    def _batches(self, cursor: Cursor, grid: Grid) -> Iterator[pl.DataFrame]:
        # The row under the header may be a rule of dashes, which only the grid knows.
        if cursor.waiting > 2 * TAIL_CHARACTERS:
            yield grid.batch([*self._rows(cursor, cursor.line + 1)])
        while True:
            limit = len(cursor.text) - TAIL_CHARACTERS
            end = block_end(cursor.text, cursor.at, max(limit, 0))
            if end - cursor.at > TAIL_CHARACTERS:
                yield from self._block(cursor, end, grid)
            elif not cursor.extend():
                break
        yield grid.last_batch([*self._rows(cursor, None)])

    def _block(self, cursor: Cursor, end: int, grid: Grid) -> Iterator[pl.DataFrame]:
        block = cursor.text[cursor.at : end]
        if (batch := read_regular(block, cursor.line, self._dialect, grid)) is not None:
            cursor.advance(end)
            yield batch
            return
        stop, step = cursor.line + block.count("\n"), _BATCH_CELLS // self._dialect.width
        while cursor.line < stop:
            yield grid.batch(self._rows(cursor, min(stop, cursor.line + step)))

    def _rows(self, cursor: Cursor, stop: int | None) -> Iterator[Row]:
        while (stop is None or cursor.line < stop) and (row := cursor.row(self._dialect)):
            if cursor.line > row.line + 1:
                self._refuse_hidden_rows(row)
            yield row

    def _refuse_hidden_rows(self, row: Row) -> None:
        for position, cell in enumerate(row.cells):
            if "\n" in cell and self._dialect.hides_rows(cell, position, len(row.cells)):
                raise InputError(
                    f"{self.part.shown} line {row.line} opens a quote that takes in what look like "
                    "further rows. Remove the stray quotes, or set format.quotes to none (quotes "
                    "are plain text) or trust (it is one value)."
                )


def _usual_width(header: Row, below: Sequence[Row]) -> int:
    """The header's width, unless the rows differ from it only by empty last fields."""
    width = len(header.cells)
    widths = Counter(len(row.cells) for row in below if len(row.cells) > 1 or width <= 2)
    if not widths:
        return width
    ((usual, count),) = widths.most_common(1)
    if usual < width:
        return width if filled(header.cells[usual:]) else usual
    return usual if count == widths.total() or (count > 20 and widths[width] < 2) else width


def _decimal_mark(rows: Sequence[Row], separator: str) -> DecimalMark | None:
    marked = [cell for row in rows for cell in row.cells if "," in cell or "." in cell]
    default: DecimalMark | None = None if separator == ";" else "."
    return mark_of(pl.Series(marked, dtype=pl.String), default) if marked else default
