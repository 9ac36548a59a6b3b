"""Reads the features, decisions and groups of a log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairpath.contract.format import Format
from fairpath.counting.operands import inner_name
from fairpath.counting.tables import Table, blaming
from fairpath.errors import InputError
from fairpath.matching import NOT_AVAILABLE, match_key, name_key
from fairpath.names import UNKNOWN_GROUP
from fairpath.sources import Log, open_log
from fairpath.stats.rates import Floats
from fairpath.values.numbers import DecimalMark, number_clues, parse_numbers
from fairpath.values.text import among, as_answer, as_text, match_keys, trimmed
from fairpath.wording import counted, listing, quoted, suggestion

MOST_CASES = 5_000_000
MOST_GROUPS = 100
_KEY = match_keys(pl.first())


@dataclass(frozen=True)
class Cases:
    features: Floats
    """Each over its scale. NaN where empty."""
    passed: Floats
    """1, 0 or NaN."""
    groups: Mapping[str, pl.Series]
    notes: Sequence[str]


def read_cases(
    log: Log,
    scales: Mapping[str, float],
    decision: str,
    passed: frozenset[str] | None,
    groups: Sequence[str],
    format: Format,
) -> Cases:
    wanted = tuple({name_key(name): name for name in [*scales, decision, *groups]}.values())
    source = open_log(log, wanted, format)
    there = set(map(name_key, source.frame.collect_schema()))
    for name in wanted:
        if name_key(name) not in there:
            hint = suggestion(name, source.columns)
            raise InputError(f"There is no column {quoted(name)} in {source.name}. {hint}")
    table = Table(source, wanted, format)
    with blaming([table]):
        frame = table.frame().head(MOST_CASES + 1).collect()
    if frame.height > MOST_CASES:
        raise InputError(f"The log has more than {MOST_CASES:,} cases. Give one period of it.")
    if not frame.height:
        raise InputError(f"There are no cases in {source.name}.")
    features = [
        _scaled(
            name, _numbers(name, frame[inner_name(name)], format.decimal, source.decimal), scale
        )
        for name, scale in scales.items()
    ]
    decided = _text(frame[inner_name(decision)])
    notes = [note.message for note in source.notes() if note.warning]
    return Cases(
        np.column_stack(features),
        _decisions(decision, decided, passed),
        {name: _groups(name, _text(frame[inner_name(name)])) for name in groups},
        [*notes, *_failing(decision, decided, passed)],
    )


def _failing(name: str, text: pl.Series, passed: frozenset[str] | None) -> Iterator[str]:
    """A misspelt pass, or a withdrawal, must not become a failure in silence."""
    if passed is None:
        return
    others = sorted(set(_of(text.unique(), _KEY).drop_nulls()) - passed)
    if len(others) > 1:
        which = f": {listing(map(quoted, others))}" if len(others) <= 8 else ""
        yield f"{len(others):,} values of {quoted(name)} count as failed{which}."


def _of(column: pl.Series, value: pl.Expr) -> pl.Series:
    return column.to_frame().select(value).to_series()


def _text(column: pl.Series) -> pl.Series:
    return _of(column, trimmed(as_text(pl.first(), column.dtype)))


def _is_there(text: pl.Series) -> pl.Series:
    return text.is_not_null() & ~text.str.to_lowercase().is_in(sorted(NOT_AVAILABLE))


def _numbers(
    name: str, column: pl.Series, given: DecimalMark | None, hint: DecimalMark | None
) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    text = _text(column)
    clues = number_clues(text.drop_nulls())
    sure = clues & {".", ","}
    mark = given or (None if len(sure) == 2 else "," if "," in sure else "." if sure else hint)
    if mark is None and clues != sure:
        raise InputError(
            f"{quoted(name)} holds numbers like 1,234 or 1.234, which may be about one or about a "
            "thousand. Say which mark is the decimal: format={'decimal': '.'}."
        )
    numbers = parse_numbers(text, mark or ".")
    if not numbers.count():
        numbers = _of(text, as_answer(_KEY)).cast(pl.Float64)
    if unread := (_is_there(text) & numbers.is_null()).sum():
        raise InputError(
            f"The feature {quoted(name)} is no number for {counted(int(unread), 'case')}. Give "
            "dates as numbers, and a category as one yes/no column for each of its values."
        )
    return numbers


def _scaled(name: str, numbers: pl.Series, scale: float) -> Floats:
    values = numbers.to_numpy()
    if np.isnan(values).all():
        raise InputError(f"The feature {quoted(name)} is empty. Leave it out.")
    with np.errstate(over="ignore", invalid="ignore"):
        # Taken from the middle first, so that large values lose no ties to rounding.
        scaled = (values - np.nanmedian(values)) / scale
    if np.isinf(values).any() or (np.abs(scaled) > 1e100).any():
        raise InputError(f"The feature {quoted(name)} is infinite or too large. Empty those cells.")
    return np.asarray(scaled)


def _decisions(name: str, text: pl.Series, passed: frozenset[str] | None) -> Floats:
    if passed is None:
        answers = _of(text, as_answer(_KEY))
        if unread := (_is_there(text) & answers.is_null()).sum():
            raise InputError(
                f"{quoted(name)} is neither yes nor no for {counted(int(unread), 'case')}. List "
                "the values that pass in `passed`."
            )
    else:
        if absent := sorted(passed - set(_of(text.unique(), _KEY))):
            raise InputError(f"No case has {quoted(absent[0])} in {quoted(name)}. Check `passed`.")
        answers = _of(text, pl.when(pl.first().is_not_null()).then(among(_KEY, passed)))
    return answers.cast(pl.Float64).to_numpy()


def _groups(name: str, text: pl.Series) -> pl.Series:
    """Each group under its commonest spelling."""
    spellings = text.drop_nulls().rename("text").value_counts().sort("count", "text")["text"]
    shown = {match_key(spelling): spelling for spelling in spellings.tail(100 * MOST_GROUPS)}
    names_people = len(shown) > 20 and 2 * len(shown) > len(text)
    if len(shown) > MOST_GROUPS or len(spellings) > 100 * MOST_GROUPS or names_people:
        raise InputError(
            f"{quoted(name)} has too many values to be groups: the limit is {MOST_GROUPS}, and "
            "past 20 it is one for every two cases. Put them in bands first."
        )
    group = _KEY.replace_strict(shown, default=UNKNOWN_GROUP, return_dtype=pl.String)
    return _of(text, group.fill_null(UNKNOWN_GROUP))
