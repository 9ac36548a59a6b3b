"""Logs that are already in Python: Polars, pandas, Arrow and DuckDB."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from fairpath.errors import FairpathError, InputError
from fairpath.sources import relations
from fairpath.sources.arrow import arrow_series
from fairpath.sources.columns import Wanted, slot
from fairpath.sources.dtypes import fields_of, object_as_text, pick_fields
from fairpath.sources.failures import POLARS_FAILURES, cause_in, failing, scans_cleanly
from fairpath.sources.pieces import Piece, all_columns, combine, read_fields
from fairpath.sources.source import Input, Source
from fairpath.sources.suggested_mark import sampled_mark
from fairpath.wording import quoted


def open_frame(log: Any, wanted: Wanted) -> Source | None:
    """The frame as a source; None if `log` is no frame."""
    # Told by class name, so that neither pandas nor DuckDB is imported for a user without them.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(log).__mro__}
    if isinstance(log, pl.DataFrame | pl.LazyFrame):
        return _from_polars(log, wanted)
    if ("pandas", "DataFrame") in kinds:
        return _from_pandas(log, wanted)
    if kinds & {("pyarrow", "Table"), ("pyarrow", "RecordBatch")}:
        return _from_columns(
            "the Arrow table", log.column_names, lambda at: arrow_series(log.column(at)), wanted
        )
    if any(name == "DuckDBPyRelation" for _, name in kinds):
        return _source(relations.NAME, relations.scan_relation(log), log.columns, wanted, None)
    return None


def _source(
    name: str, frame: pl.LazyFrame, columns: Sequence[str], wanted: Wanted, rows: int | None
) -> Source:
    """`columns` are the names of the frame's columns, which need not be distinct."""
    subject = name[0].upper() + name[1:]
    fields = fields_of(list(zip(columns, frame.collect_schema().dtypes(), strict=True)))
    picked = pick_fields(fields, wanted, subject)
    chosen = read_fields(frame, picked, range(len(columns)))
    piece = Piece([name], [field.name for field in fields], chosen)
    whole, _ = combine([piece], wanted)

    def blame(error: BaseException) -> FairpathError | None:
        return cause_in(error) or (None if scans_cleanly(whole) else failing(name, error))

    return Source(
        name=name,
        columns=all_columns([piece]),
        frame=whole,
        rows=rows,
        bytes=None,
        # A query may be costly or may block its connection, so only rows in memory are sampled.
        decimal="." if rows is None else sampled_mark(whole),
        inputs=lambda: [Input(name, None, rows)],
        notes=list,
        blame=blame,
    )


def _from_polars(log: pl.DataFrame | pl.LazyFrame, wanted: Wanted) -> Source:
    rows = log.height if isinstance(log, pl.DataFrame) else None
    name = "the LazyFrame" if rows is None else "the DataFrame"
    try:
        columns = log.collect_schema().names()
    except POLARS_FAILURES as error:
        raise failing(name, error) from None
    return _source(name, log.lazy(), columns, wanted, rows)


def _from_columns(
    name: str, columns: Sequence[str], series_at: Callable[[int], pl.Series], wanted: Wanted
) -> Source:
    """Converts only the columns that may be wanted, so that the others cost nothing."""
    slots = None if wanted is None else [slot(each) for each in wanted]
    series = {
        str(position): series_at(position)
        for position, key in enumerate(map(slot, columns))
        if slots is None or any(each == key or each.startswith(f"{key}.") for each in slots)
    }
    frame = pl.DataFrame(series)
    padded = frame.lazy().select(
        pl.col(str(at)) if str(at) in series else pl.lit(None).alias(str(at))
        for at in range(len(columns))
    )
    return _source(name, padded, columns, wanted, frame.height)


def _from_pandas(log: Any, wanted: Wanted) -> Source:
    columns = [
        ".".join(str(level) for level in label if level != "")
        if isinstance(label, tuple)
        else str(label)
        for label in log.columns
    ]
    taken = {slot(name) for name in columns}
    levels = [
        (at, str(name))
        for at, name in enumerate(log.index.names)
        if name is not None and slot(str(name)) not in taken
    ]

    def series_at(position: int) -> pl.Series:
        try:
            if position < len(columns):
                return _pandas_series(log.iloc[:, position])
            return _pandas_series(log.index.get_level_values(levels[position - len(columns)][0]))
        except UnicodeEncodeError:
            raise InputError(
                f"{quoted(names[position])} in the DataFrame holds half of a character. Read its "
                "source again with the right encoding."
            ) from None

    names = columns + [name for _, name in levels]
    return _from_columns("the DataFrame", names, series_at, wanted)


def _pandas_series(values: Any) -> pl.Series:
    import pandas as pd
    import pyarrow as pa

    held = getattr(values.dtype, "categories", values)
    # Arrow would turn True into 1.0, a datetime into a date, and intervals into structs.
    is_mixed = held.dtype == object and len(set(map(type, held.dropna()))) > 1
    if not is_mixed and not isinstance(held.dtype, pd.IntervalDtype | pd.PeriodDtype):
        try:
            return arrow_series(pa.array(values, from_pandas=True))
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            pass
    objects = [
        None if missing else value
        for value, missing in zip(values.astype(object), pd.isna(values), strict=True)
    ]
    if any(isinstance(value, list | dict | set | tuple) for value in objects):
        return pl.Series([None] * len(objects), dtype=pl.List(pl.String))
    return pl.Series([object_as_text(value) for value in objects], dtype=pl.String)
