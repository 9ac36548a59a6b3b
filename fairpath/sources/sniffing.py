"""The separator and header of a text file, from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

from fairpath.contract.format import Format
from fairpath.errors import InputError
from fairpath.sources import limits
from fairpath.sources.columns import Wanted
from fairpath.sources.headers import Header, choose_header, filled
from fairpath.sources.records import Dialect, QuoteError, Row

#: Where they fit equally well the rarer wins: `1,5;2,5` has decimal commas.
_SEPARATORS = "\x01\t;|,"
_DECLARED = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE_ROWS = limits.TITLE_ROWS + 100


@dataclass(frozen=True)
class Layout:
    """One way to read the top of a file."""

    dialect: Dialect
    header: Header
    """On line 0 where the contract gives the names."""
    sample: list[Row]
    first_line: int

    @property
    def below(self) -> list[Row]:
        return [r for r in self.sample if r.line > self.header.row.line and filled(r.cells)]

    @property
    def fit(self) -> tuple[int, bool, float, int]:
        width = len(self.header.row.cells)
        widths = Counter(len(row.cells) for row in self.below)
        share = widths[width] / widths.total() if widths else 1
        return self.header.matches, width > 1, round(share, 1), len(filled(self.header.row.cells))


def sniff(top: str, where: str, wanted: Wanted, format: Format) -> Layout | None:
    """None if the text holds nothing."""
    declared = _DECLARED.match(top)
    separators = format.separator or (declared and declared[1].isascii() and declared[1])
    separators = separators or [each for each in _SEPARATORS if each in top or each == ","]
    first_line = format.header_row or (2 if declared else 1)
    layouts = []
    for separator in separators:
        dialect = Dialect(where, separator, format.quotes)
        rows = _sample(top, dialect, first_line)
        if header := choose_header(rows, wanted, format):
            layouts.append(Layout(dialect, header, rows, first_line))
    if not layouts and format.header_row:
        raise InputError(
            f"{where} has nothing on line {format.header_row}. Correct format.header_row."
        )
    return max(layouts, key=lambda layout: layout.fit, default=None)


def _sample(top: str, dialect: Dialect, first_line: int) -> list[Row]:
    rows: list[Row] = []
    at, line, count = 0, 1, 0
    while at < len(top) and count < _SAMPLE_ROWS:
        end = top.index("\n", at) + 1
        if line >= first_line:
            try:
                cells, end = dialect.record(top, at, line, is_all=True)
            except QuoteError:
                # Harmless in a title; anywhere else the scan will report it.
                cells = top[at : end - 1].split(dialect.separator, limits.COLUMNS)
            if filled(cells):
                rows.append(Row(line, cells))
                count += 1
        at, line = end, line + top.count("\n", at, end)
    return rows
