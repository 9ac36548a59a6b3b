"""Text as numbers, with decimal commas, thousands marks and currency signs.

Most spellings can be read one way only. `1,200` and `1.200` cannot: they are read by the decimal
mark that the column's other values show.
"""

from typing import Literal

import polars as pl

from fairpath.matching import BLANKS
from fairpath.values.text import plain_digits

DecimalMark = Literal[".", ","]

_EXPONENT = r"[eE][+-]?[0-9]+"
_SPACER = "[ '\u2019\u00a0\u2009\u202f]"
_CURRENCY = "[$\u20ac\u00a3\u00a5\u20b9]"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(([{thousands}][0-9]{{3}})+|({_SPACER}[0-9]{{3}})+)"
    if thousands == ",":
        # Groups of two before the last group of three are the Indian way: 12,34,567.
        grouped += "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"
    fraction = f"([{decimal}][0-9]*)?"
    return rf"^[+-]?(({grouped}){fraction}|([0-9]+{fraction}|[{decimal}][0-9]+)({_EXPONENT})?)$"


_WRITTEN_WITH = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _bare(text: pl.Series) -> pl.Series:
    """Without currency signs, and with each way of writing a negative number as a leading minus."""
    return (
        plain_digits(text.str.strip_chars(BLANKS))
        .str.replace(rf"^([(+-]?){_CURRENCY}\s*|\s*{_CURRENCY}([)-]?)$", "${1}${2}")
        # A price of `5,-` has no cents; it is not negative.
        .str.replace(r"([0-9][.,])-+$", "${1}0")
        .str.replace(r"^\((.+)\)$", "-${1}")
        .str.replace(r"^([0-9].*)-$", "-${1}")
    )


def _read_with(bare: pl.Series, mark: DecimalMark) -> pl.Series:
    digits = bare.str.replace_all(rf"[^0-9eE+\-{mark}]", "").str.replace(",", ".", literal=True)
    fits = bare.str.contains(_WRITTEN_WITH[mark])
    return pl.select(pl.when(fits).then(digits.cast(pl.Float64, strict=False))).to_series()


def parse_numbers(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Each value as a float, or null. `mark` decides only values that can be read both ways."""
    plain = text.cast(pl.Float64, strict=False).fill_nan(None)
    if mark == "." and plain.null_count() == text.null_count():
        return plain
    spellings = (text.filter(plain.is_null()) if mark == "." else text).unique().drop_nulls()
    bare = _bare(spellings)
    numbers = _read_with(bare, mark).fill_null(_read_with(bare, "," if mark == "." else "."))
    read = text.replace_strict(spellings, numbers, default=None, return_dtype=pl.Float64)
    return read.fill_null(plain)


def number_clues(text: pl.Series) -> set[str]:
    """What the values show: `.` or `,` as a sure decimal mark, `?.` or `?,` as a doubtful one."""
    marked = text.filter(text.str.contains("[.,\uff0c\uff0e]"))
    # Nearly every value of a plain column is settled by this one cheap pattern.
    plain = marked.str.contains(r"^-?(0\.[0-9]+|[0-9]+\.([0-9]{1,2}|[0-9]{4,}))$")
    bare = _bare(marked.filter(~plain).unique())
    point, comma = (bare.str.contains(_WRITTEN_WITH[mark]) for mark in ".,")
    has_comma = bare.str.contains(",", literal=True)
    clues = {
        ".": plain.any() or (point & ~comma).any(),
        ",": (comma & ~point).any(),
        "?.": (point & comma & ~has_comma).any(),
        "?,": (point & comma & has_comma).any(),
    }
    return {clue for clue, seen in clues.items() if seen}
