"""Stops a scan early when its cells would not stay few."""

import math
import threading
from collections.abc import Iterable
from typing import Any

import polars as pl

from fairpath import limits
from fairpath.counting.keys import Key

_SAMPLE = 1024
_ROWS_BETWEEN_LOOKS = 2_000_000
_ONE_CELL_IN = 1024


class TooManyValues(Exception):
    """These keys have more distinct values than the limit."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.keys = list(keys)
        super().__init__(self.keys)


class TooManyCells(Exception):
    """The keys have more combinations than the limit."""


class Guard:
    """Looks at samples of the rows, so it may notice late but is never wrong about values."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self._keys = {key.name: key for key in keys if key.is_limited}
        self._values: dict[str, set[Any]] = {}
        self._cells: set[int] = set()
        self._rows = self._next_look = 0
        self._crowded = False
        self._lock = threading.Lock()

    def inspect(self, keys: pl.DataFrame) -> None:
        # After the start, a look at every so many rows is enough to keep memory bounded.
        with self._lock:
            self._rows += keys.height
            if self._rows < self._next_look and not self._crowded:
                return
            self._next_look = self._rows + min(self._rows // 4, _ROWS_BETWEEN_LOOKS)
        sample = keys.gather_every(max(1, keys.height // _SAMPLE))
        seen = {column.name: set(_distinct(column)) for column in sample.iter_columns()}
        with self._lock:
            for name, values in seen.items():
                if len(known := self._values.setdefault(name, set())) <= limits.CELLS // 10:
                    known.update(values)
            sizes = {name: len(values) for name, values in self._values.items()}
        crowded = [
            key for name, key in self._keys.items() if sizes.get(name, 0) > limits.DISTINCT_VALUES
        ]
        if crowded:
            raise TooManyValues(crowded)
        # A sample sees only some of a long column's values, hence the wide margin.
        self._crowded = math.prod(sizes.values()) > limits.CELLS // 10
        if self._crowded:
            hashes = keys.hash_rows()
            self._cells.update(hashes.filter(hashes % _ONE_CELL_IN == 0))
            # The margin keeps a log that is just within the limit from being refused by chance.
            if len(self._cells) * _ONE_CELL_IN > 1.2 * limits.CELLS:
                raise TooManyCells


def _distinct(column: pl.Series) -> list[Any]:
    return (
        (column.fill_nan(None) if column.dtype.is_float() else column)
        .unique()
        .drop_nulls()
        .to_list()
    )
