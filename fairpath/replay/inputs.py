"""Texts or rows, kept so that a model gets them in the form in which they were given."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from fairpath.errors import InputError
from fairpath.wording import quoted, suggestion

MOST_PAIRS = 1_000_000


def is_empty(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def same(one: Any, other: Any) -> bool:
    """Equality by which an empty cell equals another, and an array its copy."""
    if one is other or is_empty(one) or is_empty(other):
        return one is other or (is_empty(one) and is_empty(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    return bool(one == other)


@dataclass(frozen=True)
class Inputs:
    items: list[Any]
    """All texts, or all dicts."""
    frame: Any = None
    """The Polars or pandas frame that the rows came from, without them."""

    @property
    def are_texts(self) -> bool:
        return isinstance(self.items[0], str)

    def require(self, column: str) -> None:
        if self.are_texts:
            raise InputError(f"The inputs are texts, so they have no column {quoted(column)}.")
        for at, row in enumerate(self.items):
            if column not in row:
                hint = suggestion(str(column), map(str, row))
                raise InputError(f"Input {at} has no column {quoted(column)}. {hint}")

    def batch(self, items: Sequence[Any]) -> Any:
        """A list, or a frame with the types of the one given."""
        if self.frame is None:
            return list(map(own_copy, items))
        columns = {
            name: self._series(name, [row[name] for row in items]) for name in self.frame.columns
        }
        return type(self.frame)(columns)

    def _series(self, name: Any, values: list[Any]) -> Any:
        dtype = self.frame[name].dtype
        if isinstance(self.frame, pl.DataFrame):
            return pl.Series(name, values, dtype)
        import pandas as pd

        return pd.Series(values, dtype=dtype)

    def holds(self, name: Any, value: Any) -> bool:
        """Whether the frame's column would take the value as it is."""
        if value is not None and value not in getattr(
            self.frame[name].dtype, "categories", [value]
        ):
            return False
        try:
            kept = self._series(name, [value]).to_list()[0]
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            return False
        if isinstance(kept, float) and isinstance(value, float) and not is_empty(value):
            return math.isclose(kept, value, rel_tol=1e-6)
        return same(kept, value)


def own_copy(item: Any) -> Any:
    """So that a function which sets a key of its row spoils no other call."""
    return dict(item) if isinstance(item, dict) else item


def read_inputs(given: Any) -> Inputs:
    frame = None
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        rows = given.lazy().head(MOST_PAIRS + 1).collect()
        given, frame = rows.iter_rows(named=True), rows.clear()
    elif hasattr(given, "iloc") and hasattr(given, "columns"):
        if given.columns.has_duplicates:
            twice = given.columns[given.columns.duplicated()][0]
            raise InputError(f"The frame has two columns named {quoted(twice)}. Rename one.")
        given, frame = given.head(MOST_PAIRS + 1).to_dict("records"), given.iloc[:0]
    elif isinstance(given, str | bytes | Mapping | set) or not isinstance(given, Iterable):
        raise InputError(
            "The inputs are a list of texts or of dicts, or a Polars or pandas frame. This "
            f"{type(given).__name__} is not. Read a file first, and put a lone text in a list."
        )
    items = [dict(i) if isinstance(i, Mapping) else i for i in islice(given, MOST_PAIRS + 1)]
    if not items:
        raise InputError("There are no inputs to replay.")
    if len(items) > MOST_PAIRS:
        raise InputError(f"There are more than {MOST_PAIRS:,} inputs. Replay a sample of them.")
    kind = dict if isinstance(items[0], dict) else str
    for at, item in enumerate(items):
        if not isinstance(item, kind):
            raise InputError(
                f"Input {at} is {'empty' if is_empty(item) else f'of type {type(item).__name__}'}. "
                "The inputs must be all texts or all dicts. Mend it or leave it out."
            )
    return Inputs(items, frame)
