"""The table in an xlsx workbook. Parsing is slow, so it is done once and the cases are kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from fairpath.contract.format import Format
from fairpath.errors import InputError
from fairpath.matching import name_key
from fairpath.sources import limits, noncases
from fairpath.sources.batches import Batches
from fairpath.sources.columns import Wanted, pick
from fairpath.sources.grid import Grid
from fairpath.sources.headers import Header, choose_header, filled, note_top, require_header
from fairpath.sources.parts import Part
from fairpath.sources.records import Row
from fairpath.sources.sheets import Markup, open_sheets, sheet_markup, sheet_rows
from fairpath.sources.suggested_mark import mark_of
from fairpath.sources.tally import Event, Tally
from fairpath.values.numbers import DecimalMark
from fairpath.wording import listing, quoted, suggestion

_BATCH_ROWS = 5_000


class _Candidate(NamedTuple):
    sheet: Any
    header: Header
    sample: list[Row]


class WorkbookTable:
    """The one sheet of a workbook that holds the log."""

    def __init__(self, part: Part, wanted: Wanted, format: Format) -> None:
        self.part, self.tally = part, Tally("row")
        with open_sheets(part) as sheets:
            sheet, found, sample = self._choose(sheets, wanted, format)
            require_header(part, found, sample, wanted)
            header = found.row
            where = f"{part.shown} sheet {quoted(sheet.title)}"
            self.columns: Sequence[str] = header.cells
            self.positions: Mapping[str, int] = pick(header.cells, wanted, where)
            note_top(sample, header, self.tally)
            markup = sheet_markup(sheet)
            self._note_markup(markup, header)
            columns = {str(at): at for at in self.positions.values() or [0]}
            grid = Grid(where, header, columns, range(limits.COLUMNS), format, self.tally)
            rows = (row for row in sheet_rows(sheet, where) if row.line > header.line)
            self._cases = pl.concat(_batches(_unmerged(rows, markup, len(header.cells)), grid))
        self.tally.rows = self._cases.height
        self.empty = self._cases.is_empty()
        # Numbers are written with a point here, whatever the user's Excel shows.
        cells = pl.Series([cell for row in sample for cell in row.cells], dtype=pl.String)
        self.decimal: DecimalMark | None = mark_of(cells, ".")

    def read(self, positions: Mapping[str, int]) -> Batches:
        yield pl.DataFrame({key: self._cases[str(at)] for key, at in positions.items()})

    def _choose(self, sheets: list[Any], wanted: Wanted, format: Format) -> _Candidate:
        where = self.part.shown
        if format.sheet:
            titles = [sheet.title for sheet in sheets]
            sheets = [each for each in sheets if name_key(each.title) == name_key(format.sheet)]
            if not sheets:
                hint = suggestion(format.sheet, titles)
                raise InputError(f"{where} has no sheet {quoted(format.sheet)}. {hint}")
        found = [each for sheet in sheets if (each := _candidate(sheet, where, wanted, format))]
        if not found:
            raise InputError(f"{where} holds no table. Check format.sheet and format.header_row.")
        most = max(each.header.matches for each in found)
        best = [each for each in found if each.header.matches == most]
        best = [each for each in best if each.sheet.sheet_state == "visible"] or best
        if len(best) > 1 and most:
            raise InputError(
                f"{where} has the contract's columns on more than one sheet: "
                f"{listing(quoted(each.sheet.title) for each in best)}. Choose one with "
                "format.sheet, or save each as a file of its own."
            )
        if len(found) > 1:
            self.tally.add(Event.SHEETS)
        return max(best, key=lambda each: sum(len(row.cells) for row in each.sample))

    def _note_markup(self, markup: Markup, header: Row) -> None:
        uncomputed = {
            line for at in self.positions.values() for line in markup.uncomputed.get(at + 1, ())
        }
        for event, lines in [(Event.HIDDEN, markup.hidden_rows), (Event.UNCOMPUTED, uncomputed)]:
            if below := [line for line in lines if line > header.line]:
                self.tally.add(event, min(below), len(below))


def _candidate(sheet: Any, where: str, wanted: Wanted, format: Format) -> _Candidate | None:
    first = format.header_row or 1
    rows = (row for row in sheet_rows(sheet, where) if row.line >= first and filled(row.cells))
    sample = list(islice(rows, 2 * limits.TITLE_ROWS))
    header = choose_header(sample, wanted, format) if sample else None
    return header and _Candidate(sheet, header, sample)


def _unmerged(rows: Iterable[Row], markup: Markup, width: int) -> Iterator[Row]:
    """Gives each row under the header the value of a cell that is merged down over it."""
    starts: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for left, top, _, bottom in markup.merged:
        if bottom > top and left <= width:
            starts[top].append((left - 1, bottom))
    held: dict[int, tuple[str, int]] = {}
    for line, cells in rows:
        # Cells beyond the header have no name, so no contract can use them.
        cells = cells[:width] + [""] * (width - len(cells))
        held = {at: merge for at, merge in held.items() if merge[1] >= line}
        # A row that holds nothing of its own is the lower half of one tall case.
        if filled(cells):
            for at, (text, _) in held.items():
                cells[at] = text
        held.update({at: (cells[at], bottom) for at, bottom in starts.get(line, ())})
        yield Row(line, cells)


def _batches(rows: Iterable[Row], grid: Grid) -> Iterator[pl.DataFrame]:
    waiting: list[Row] = []
    for row in rows:
        # Of a run of empty rows one is enough to set a footer apart.
        if not any(row.cells) and waiting and not any(waiting[-1].cells):
            grid.case(row)
            continue
        waiting.append(row)
        if len(waiting) == _BATCH_ROWS:
            yield grid.batch(waiting[: -2 * noncases.FOOTER_ROWS])
            waiting = waiting[-2 * noncases.FOOTER_ROWS :]
    yield grid.last_batch(waiting)
