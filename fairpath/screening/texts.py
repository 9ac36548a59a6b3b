"""Reads the texts, with their ids and known answers."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
from pydantic import ValidationError

from fairpath.contract.format import Format
from fairpath.errors import InputError
from fairpath.matching import NO, NOT_AVAILABLE, YES, match_key, name_key
from fairpath.sources import open_log
from fairpath.sources.failures import POLARS_FAILURES, failing
from fairpath.values.text import as_text, trimmed
from fairpath.wording import quoted, suggestion

_MOST_TEXTS = 100_000
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ANSWERS = {
    **dict.fromkeys([*YES, "biased"], True),
    **dict.fromkeys([*NO, "unbiased"], False),
    **dict.fromkeys([*NOT_AVAILABLE, "", "nan"]),
}


def read(
    texts: Any, column: str | None, id: str | None, known: str | None, format: Mapping[str, Any]
) -> tuple[pl.DataFrame, list[str]]:
    """`row`, `text`, and `id` and `known` if they are named; and the reader's warnings."""
    if column is None:
        texts, column = _as_frame(texts, id or known), "text"
    named = {"id": id, "text": column, "known": known}
    roles = {role: name for role, name in named.items() if name is not None}
    # One column may have two roles, under two spellings.
    wanted = {name_key(name): name for name in roles.values()}
    source = open_log(texts, list(wanted.values()), _format(format))
    schema = source.frame.collect_schema()
    for name in wanted.values():
        if name not in schema:
            hint = suggestion(name, source.columns)
            raise InputError(f"There is no column {quoted(name)} in {source.name}. {hint}")
    try:
        rows = source.frame.head(_MOST_TEXTS + 1).collect()
    except (InputError, *POLARS_FAILURES) as error:
        raise source.blame(error) or failing(source.name, error) from None
    if rows.height > _MOST_TEXTS:
        raise InputError(f"There are over {_MOST_TEXTS:,} rows in {source.name}. Screen a sample.")
    columns = {role: rows[wanted[name_key(name)]] for role, name in roles.items()}
    frame = pl.select([as_text(pl.lit(c), c.dtype).alias(role) for role, c in columns.items()])
    frame = frame.with_columns(pl.when(trimmed(pl.col("text")).is_not_null()).then("text"))
    if not frame["text"].str.contains(r"\p{L}").any() or columns["text"].dtype != pl.String:
        raise InputError(f"The column {quoted(column)} of {source.name} holds no words to screen.")
    if known is not None:
        frame = frame.with_columns(known=_answers(frame["known"], known))
    frame = frame.select(pl.int_range(1, pl.len() + 1, dtype=pl.Int64).alias("row"), pl.all())
    return frame, [note.message for note in source.notes()]


def _as_frame(texts: Any, needs_table: str | None) -> pl.DataFrame:
    is_one = isinstance(texts, str | bytes | Mapping) or hasattr(type(texts), "columns")
    if is_one or needs_table or not isinstance(texts, Iterable):
        raise InputError("Give a list of texts, or else a file or frame and the `column` of texts.")
    # NaN is how pandas spells an empty cell.
    values = [None if isinstance(text, float) and text != text else text for text in texts]
    for place, text in enumerate(values, 1):
        if text is not None and (not isinstance(text, str) or _SURROGATE.search(text)):
            raise InputError(f"Text {place:,} must be a string of valid Unicode, or None.")
    return pl.DataFrame({"text": values}, schema={"text": pl.String})


def _format(keys: Mapping[str, Any]) -> Format:
    try:
        # A last text can look just like a remark under a table.
        return Format.model_validate({"footers": "keep", **keys})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        known = name in Format.model_fields
        hint = fault["msg"] if known else suggestion(name, Format.model_fields)
        raise InputError(f"The format key {quoted(name)} cannot be used. {hint}") from None


def _answers(values: pl.Series, column: str) -> pl.Series:
    keys = [match_key(value or "") for value in values]
    for row, key in enumerate(keys):
        if key not in _ANSWERS:
            raise InputError(
                f"Row {row + 1:,} of the column {quoted(column)} holds {quoted(values[row], 30)}. "
                "A known answer is yes or no, true or false, 1 or 0, biased or unbiased, or empty."
            )
    return pl.Series([_ANSWERS[key] for key in keys], dtype=pl.Boolean)
