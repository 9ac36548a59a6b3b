"""The decimal mark that a sample of a log suggests."""

from collections.abc import Iterable

import polars as pl

from fairpath.sources.failures import POLARS_FAILURES
from fairpath.values.numbers import DecimalMark, number_clues

SAMPLE_ROWS = 2_000


def mark_of(cells: pl.Series, default: DecimalMark | None) -> DecimalMark | None:
    """The mark that the cells show; `default` if they show none, and None if they show both."""
    if default == "." and not cells.str.contains(",", literal=True).any():
        return default
    clues = number_clues(cells.drop_nulls())
    if "," in clues:
        return None if "." in clues else ","
    return "." if "." in clues else default


def sampled_mark(frame: pl.LazyFrame) -> DecimalMark | None:
    """What the text columns of a typed log suggest."""
    texts = frame.select(pl.col(pl.String))
    if not texts.collect_schema():
        return "."
    try:
        # Renamed, since Polars takes some names for patterns.
        return mark_of(pl.concat(texts.head(SAMPLE_ROWS).collect().get_columns()).alias(""), ".")
    except POLARS_FAILURES:
        # The scan will meet the same damage, and name the part.
        return "."


def agreed_mark(marks: Iterable[DecimalMark | None]) -> DecimalMark | None:
    """The mark of a log whose parts suggest these."""
    shown = {mark for mark in marks if mark}
    return shown.pop() if len(shown) == 1 else None
