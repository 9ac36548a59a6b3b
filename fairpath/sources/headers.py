"""Which of a table's first rows is its header."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from fairpath.contract.format import Format
from fairpath.errors import InputError
from fairpath.matching import BLANKS, NO, NOT_AVAILABLE, YES, name_key
from fairpath.sources import limits
from fairpath.sources.columns import Wanted
from fairpath.sources.parts import Part
from fairpath.sources.records import Row
from fairpath.sources.tally import Event, Tally
from fairpath.wording import listing, quoted

_COLUMNS_TRIED = 50
_VALUE = re.compile(r"[-+$(]?[0-9][0-9.,:/ tz+%)-]*|true|false|\\n")


class Header(NamedTuple):
    """A candidate for the header."""

    matches: int
    """How many of the wanted columns it names."""
    row: Row


def filled(cells: Sequence[str]) -> list[str]:
    """The cells that are not blank."""
    return [cell for cell in cells if cell.strip(BLANKS)]


def is_value(cell: str) -> bool:
    """Whether a cell is a number, date or answer, as a column's name seldom is."""
    key = name_key(cell)
    return key in YES or key in NO or _VALUE.fullmatch(key) is not None


def choose_header(rows: Sequence[Row], wanted: Wanted, format: Format) -> Header | None:
    """The header that the contract gives, or else the likeliest. None if there is none."""
    if format.columns:
        return Header(len(format.columns), Row(format.header_row or 0, list(format.columns)))
    if format.header_row:
        rows = [row for row in rows if row.line == format.header_row]
    return _likeliest(rows, wanted)


def _likeliest(rows: Sequence[Row], wanted: Wanted) -> Header | None:
    """The first row to name most of the wanted columns; failing that, the first of full width."""
    rows = [row for row in rows if filled(row.cells)]
    if not rows:
        return None
    keys = {name_key(name) for name in wanted or ()}
    candidates = []
    for row in rows[: limits.TITLE_ROWS + 1]:
        candidates.append(Header(len(keys.intersection(map(name_key, row.cells))), row))
        if keys and candidates[-1].matches == len(keys) > 1:
            return candidates[-1]
    most = max(candidate.matches for candidate in candidates)
    best = [candidate for candidate in candidates if candidate.matches == most]
    widths = sorted(len(filled(row.cells)) for row in rows)
    usual = widths[len(widths) // 2]
    # A title has a cell or two. A header may lack one name, over an index.
    least = usual if usual <= 3 else usual * 2 // 3 + 1
    wide = (each for each in best if len(filled(each.row.cells)) >= least or _has_index(each.row))
    header = next(wide, best[0])
    if 0 < most < len(keys) and _is_a_case(header.row, rows, keys):
        return Header(0, header.row)
    return header


def _has_index(row: Row) -> bool:
    return len(row.cells) > 1 and not row.cells[0] and all(row.cells[1:])


def note_top(rows: Sequence[Row], header: Row, tally: Tally) -> None:
    """Rows above the header are skipped; with a warning, if they could be cases."""
    for row in rows:
        if row.line < header.line:
            is_wide = len(filled(row.cells)) >= len(filled(header.cells))
            tally.add(Event.LOST_TITLE if is_wide else Event.TITLE, row.line)
    below = [row for row in rows if row.line > header.line]
    if len(below) > 3 and _is_subheader(below[0].cells, below[1:]):
        tally.add(Event.SUBHEADER, below[0].line)


def _column(rows: Sequence[Row], position: int) -> list[str]:
    return filled([row.cells[position] for row in rows if position < len(row.cells)])


def _is_subheader(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """A few signs such as `%`, or words only, one of them over a column of nothing but values."""
    if not all(cells) and not any(map(str.isalnum, "".join(cells))):
        return True
    words = {
        at: cell
        for at, cell in enumerate(cells[:_COLUMNS_TRIED])
        if any(map(str.isalnum, cell)) and name_key(cell) not in (*NOT_AVAILABLE, "nan")
    }
    if any(map(is_value, words.values())):
        return False
    columns = {at: _column(below, at) for at in words}
    return not any(words[at] in column for at, column in columns.items()) and any(
        len(column) > 2 and all(map(is_value, column)) for column in columns.values()
    )


def _is_a_case(row: Row, rows: Sequence[Row], keys: set[str]) -> bool:
    """Whether a wanted name is here as a value, as `Hired` may be in a column of outcomes."""
    others = [other for other in rows if not keys.isdisjoint(map(name_key, other.cells))]
    has_twin = any(
        len(other.cells) == len(row.cells)
        and list(map(name_key, other.cells)) != list(map(name_key, row.cells))
        and any(a == b and name_key(a) in keys for a, b in zip(other.cells, row.cells, strict=True))
        for other in others
    )
    follows_its_like = row is not rows[0] and len(filled(rows[0].cells)) >= len(filled(row.cells))
    return has_twin or follows_its_like


def _plainly_names(header: Row, rows: Sequence[Row]) -> bool:
    """Whether these are distinct words, seen nowhere below, over some column of values."""
    names = filled(header.cells)
    below = [row for row in rows if row.line > header.line]
    if len(set(names)) < len(names) or any(map(is_value, names)):
        return False
    columns = [(name, _column(below, at)) for at, name in enumerate(header.cells[:_COLUMNS_TRIED])]
    return not any(name in column for name, column in columns) and any(
        len(column) == len(below) > 0 and name and all(map(is_value, column))
        for name, column in columns
    )


def require_header(part: Part, header: Header, rows: Sequence[Row], wanted: Wanted) -> None:
    """Raises if the header names no wanted column, unless folder names give them all."""
    if wanted and not header.matches and len(part.wanted_partitions(wanted)) < len(wanted):
        raise _no_header(part.shown, header.row, rows, wanted)


def _no_header(where: str, header: Row, rows: Sequence[Row], wanted: Sequence[str]) -> InputError:
    """The first row may be a person's data, so it is shown only where it is surely a header."""
    start = f"{where} has no column named {listing(map(quoted, wanted), last='or')}."
    names = {name_key(name)[:200]: name for name in filled(header.cells)}
    if header is rows[0] and _plainly_names(header, rows):
        return InputError(f"{start} Its columns are {listing(map(quoted, names.values()), 20)}.")
    for name in wanted:
        if close := get_close_matches(name_key(name)[:200], names, n=1, cutoff=0.8):
            return InputError(f"{start} Did you mean {quoted(names[close[0]])}?")
    return InputError(
        f"{start} If it has no header, list its columns in format.columns. Otherwise check the "
        "names, or set format.header_row, format.separator or format.encoding."
    )
