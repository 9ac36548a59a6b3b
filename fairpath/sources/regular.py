"""Blocks of separated text that are regular enough for Arrow, which is many times faster.

Arrow accepts unbalanced quotes and gives no line numbers, so it only gets a block that is known
to be well formed, and any doubt hands the block back to be read record by record.
"""

import polars as pl

from fairpath.matching import BLANKS
from fairpath.sources import noncases
from fairpath.sources.grid import Grid
from fairpath.sources.records import Dialect, Row

_LINE = "line"
_MOST_LINES_BACK = 200


def block_end(text: str, start: int, limit: int) -> int:
    """The last line end before `limit` that seems to be outside quotes."""
    end = last = max(start, text.rfind("\n", start, limit) + 1)
    quotes = text.count('"', start, end)
    for _ in range(_MOST_LINES_BACK):
        if quotes % 2 == 0:
            return end if end > start else last
        earlier = max(start, text.rfind("\n", start, end - 1) + 1)
        end, quotes = earlier, quotes - text.count('"', earlier, end)
    return last


def read_regular(block: str, line: int, dialect: Dialect, grid: Grid) -> pl.DataFrame | None:
    """The cases of a block that starts on this line; None if it is irregular."""
    if dialect.quotes != "none" and '"' in block and not _is_well_quoted(block, dialect.separator):
        return None
    if (cells := _parse(block, dialect)) is None:
        return None
    width = len(grid.header.cells)
    if any((extra != "").any() for extra in cells.get_columns()[width:]):
        return None
    lines = pl.int_range(line, line + cells.height, eager=True)
    if cells.height != block.count("\n"):
        if _may_hide_rows(cells, dialect):
            return None
        breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series()
        lines += breaks.cum_sum() - breaks
    cases = _without_noncases(cells, lines, grid)
    return pl.DataFrame({key: cases.to_series(at) for key, at in grid.positions.items()})


def _is_well_quoted(block: str, separator: str) -> bool:
    mark = rf"\x{ord(separator):02x}"
    bare = rf'[ =]*([^" ={mark}\n][^{mark}\n]*)?' if separator not in " =" else rf'[^"{mark}\n]*'
    pattern = rf'\A(("([^"]|"")*"|{bare})[{mark}\n])*\z'
    return bool(pl.Series([block]).str.contains(pattern).item())


def _parse(block: str, dialect: Dialect) -> pl.DataFrame | None:
    import pyarrow as pa
    from pyarrow import csv

    names = [str(position) for position in range(dialect.width)]
    data = block.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quotes != "none" and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return pl.DataFrame(table)


def _may_hide_rows(cells: pl.DataFrame, dialect: Dialect) -> bool:
    return any(
        dialect.hides_rows(cell, position, cells.width)
        for position, column in enumerate(cells.get_columns())
        for cell in column.filter(column.str.contains("\n", literal=True))
    )


def _without_noncases(cells: pl.DataFrame, lines: pl.Series, grid: Grid) -> pl.DataFrame:
    """Shows the grid just those rows whose first filled cell could mark a row as no case."""
    rest, doubtful = cells.with_columns(lines.alias(_LINE)), []
    for name in cells.columns:
        labels = rest[name].str.strip_chars(BLANKS)
        doubtful.append(rest.filter(noncases.may_mark_noncase(labels, grid.header.cells)))
        if (rest := rest.filter(labels == "")).is_empty():
            break
    if rest.height:
        grid.tally.add(grid.blank, rest[_LINE][0], rest.height)
    rows = pl.concat(doubtful).sort(_LINE).iter_rows()
    skipped = [row[-1] for row in rows if grid.case(Row(row[-1], list(row[:-1]))) is None]
    dropped = pl.concat([rest[_LINE], pl.Series(skipped, dtype=lines.dtype)])
    return cells.filter(~lines.is_in(dropped.implode())) if len(dropped) else cells
