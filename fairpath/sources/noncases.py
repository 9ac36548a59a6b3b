"""Rows of a table that are not cases: empty rows, repeated headers, totals and remarks."""

import re
from collections.abc import Sequence

import polars as pl

from fairpath.matching import BLANKS, name_key
from fairpath.sources.headers import filled, is_value
from fairpath.sources.records import Row
from fairpath.sources.tally import Event, Tally

#: How many last rows are searched for the start of a footer.
FOOTER_ROWS = 30

_TOTAL = (
    r"(?i)^\s*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?)"
    r"( (général|general|count|rows|records))?\s*:?\s*$"
)
_REMARK = re.compile(
    r"\(?[0-9][0-9,.]* (rows?|records?|results?|row\(s\))\b|page [0-9]|end of \w|[#*©] "
    r"|(generated|exported|printed|downloaded|created|prepared|run)( (on|at|by|from)\b|:)"
    r"|(sources?|notes?|count|rows|records|totals?( \w+)?)\s*:|totals? ([0-9(]|\w+ [0-9])"
    r"|(confidential|copyright)\W+\w|report (generated|run|date)|applied filters|filters applied",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=+: ]*(--|==)[-=+: ]*")


def is_rule(cells: Sequence[str]) -> bool:
    """The line of dashes that database shells print under a header."""
    return all(_RULE.fullmatch(cell) or cell == "-" for cell in cells) and "---" in "".join(cells)


def is_header(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row holds the header's names, in any order."""
    return sorted(map(name_key, filled(cells))) == sorted(map(name_key, filled(names)))


def is_total(cells: Sequence[str]) -> bool:
    """A word such as Total, followed by nothing but numbers."""
    label, *figures = filled(cells) or [""]
    return re.match(_TOTAL, label) is not None and all(map(is_value, figures))


def may_mark_noncase(labels: pl.Series, names: Sequence[str]) -> pl.Series:
    """Which trimmed values, as the first in a row, could make it a header or a total."""
    keys = [name.strip(BLANKS).lower() for name in filled(names)]
    return labels.str.to_lowercase().is_in(keys) | labels.str.contains(_TOTAL)


def footer_start(last: Sequence[Row], width: int, tally: Tally) -> int:
    """Where the totals and remarks begin among the last rows; their number if there are none."""
    start = len(last)
    for at in reversed(range(max(0, len(last) - FOOTER_ROWS), len(last))):
        cells = filled(last[at].cells)
        if not cells:
            continue
        is_set_apart = at > 0 and not filled(last[at - 1].cells)
        if _is_footer(last[at].cells, width, is_set_apart) and not _recurs(last, at):
            start = at
        elif len(cells) > 1 or width < 2 or " " not in cells[0].strip():
            break
    _note_footer(last, start, tally)
    return start


def _is_footer(row: Sequence[str], width: int, is_set_apart: bool) -> bool:
    cells = filled(row)
    if is_total(cells):
        return True
    if len(cells) <= min(2, max(1, width - 1)) and _REMARK.match(cells[0].strip(BLANKS)):
        return True
    is_sentence = len(cells[0].split()) > 3 or (len(row) < width and " " in cells[0].strip())
    return is_set_apart and width > 1 and len(cells) == 1 and is_sentence


def _recurs(rows: Sequence[Row], at: int) -> bool:
    """A label that other rows hold too is a value of its column."""
    label = filled(rows[at].cells)[0]
    column = rows[at].cells.index(label)
    return any(row.cells[column : column + 1] == [label] for row in rows[:at])


def _note_footer(last: Sequence[Row], start: int, tally: Tally) -> None:
    for row in last[start:]:
        tally.add(Event.FOOTER if filled(row.cells) else Event.BLANK, row.line)
    kept = [row for row in last[:start] if filled(row.cells)]
    if len(kept) < 2 or is_total(kept[-1].cells):
        return
    # A sum under a column has no label, and a remark has no figures: each leaves gaps.
    cells = filled(kept[-1].cells)
    is_sum = all(map(is_value, cells)) and not kept[-1].cells[0]
    is_remark = len(cells) == 1 and len(cells[0].split()) > 2
    is_sparsest = all(len(cells) < len(filled(row.cells)) for row in kept[:-1])
    if is_sparsest and (is_sum or is_remark):
        tally.add(Event.DOUBTFUL, kept[-1].line)
