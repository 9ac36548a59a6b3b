"""What the readers of text, JSON and workbooks have in common."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

import polars as pl

from fairpath.sources.batches import Batches, scan_batches
from fairpath.sources.columns import Wanted
from fairpath.sources.parts import Part
from fairpath.sources.pieces import FILLER, Piece
from fairpath.sources.tally import Tally
from fairpath.values.numbers import DecimalMark


class Table(Protocol):
    """A part whose columns are all text, with its header read."""

    part: Part
    columns: Sequence[str]
    positions: Mapping[str, int]
    """Of its wanted columns, by slot."""
    empty: bool
    decimal: DecimalMark | None
    tally: Tally
    """Of the last reading that reached the end."""

    def read(self, positions: Mapping[str, int]) -> Batches:
        """These columns under these names. An empty cell may be blank or null."""


def pieces_of(tables: Sequence[Table], wanted: Wanted) -> list[Piece]:
    """Tables with the same wanted columns are one piece, which opens one file at a time."""
    groups: defaultdict[Hashable, list[Table]] = defaultdict(list)
    for table in tables:
        partitions = tuple(table.part.wanted_partitions(wanted).items())
        groups[frozenset(table.positions), partitions, table.empty].append(table)
    return [_piece(group, wanted) for group in groups.values()]


def _piece(tables: Sequence[Table], wanted: Wanted) -> Piece:
    def read(keys: list[str], _: int | None) -> Batches:
        for table in tables:
            for batch in table.read({key: table.positions.get(key, 0) for key in keys}):
                yield batch.select(_with_nulls(pl.col(key)) for key in keys)

    first = tables[0]
    names = (name for table in tables for name in (*table.columns, *table.part.partitions))
    return Piece(
        names=[table.part.shown for table in tables],
        columns=list(dict.fromkeys(names)),
        frame=scan_batches(read, dict.fromkeys(first.positions or [FILLER], pl.String())),
        empty=first.empty,
        partitions=first.part.wanted_partitions(wanted),
    )


def _with_nulls(text: pl.Expr) -> pl.Expr:
    """Hive and MySQL write a null as \\N, and Snowflake as \\\\N."""
    return pl.when((text != "") & (text != "\\N") & (text != "\\\\N")).then(text)
