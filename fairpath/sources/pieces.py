"""Parts that differ in columns and types, put together as one frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from fairpath.errors import InputError
from fairpath.sources.columns import Wanted, slot
from fairpath.sources.dtypes import Field, common_type, converted
from fairpath.sources.source import Note
from fairpath.wording import counted, quoted

#: Keeps the height of a frame none of whose own columns is wanted.
FILLER = "filler"


@dataclass(frozen=True)
class Piece:
    """Parts that can be scanned as one, or a frame."""

    names: Sequence[str]
    columns: Sequence[str]
    frame: pl.LazyFrame
    """Its wanted columns, each named by `slot`; else FILLER."""
    empty: bool = False
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    """The values that folder names give to wanted columns, by slot."""


def read_fields(
    frame: pl.LazyFrame, fields: Mapping[str, Field], positions: Sequence[int]
) -> pl.LazyFrame:
    """The frame of a piece, from one that holds the columns at these positions of a part."""
    if not fields:
        return frame.with_columns(pl.lit(None).alias(FILLER)).select(FILLER)
    # By position, because pl.col takes some names for patterns.
    return frame.select(
        each.read(pl.nth(positions.index(each.path[0]))).alias(key) for key, each in fields.items()
    )


def all_columns(pieces: Sequence[Piece]) -> tuple[str, ...]:
    """Each column of any piece, under its first spelling."""
    first: dict[str, str] = {}
    for columns in dict.fromkeys(tuple(piece.columns) for piece in pieces):
        for name in columns:
            first.setdefault(slot(name), name)
    return tuple(name for key, name in first.items() if key != slot(""))


def combine(pieces: Sequence[Piece], wanted: Wanted) -> tuple[pl.LazyFrame, list[Note]]:
    """One frame of the wanted columns, each in one type and under the name asked for."""
    # The schema of an empty part says nothing about any case.
    filled = [piece for piece in pieces if not piece.empty] or pieces
    _refuse_strangers(filled)
    frames = [_with_partitions(piece) for piece in filled]
    schemas = [frame.collect_schema() for frame in frames]
    names = [
        name
        for name in (all_columns(pieces) if wanted is None else wanted)
        if any(slot(name) in schema for schema in schemas)
    ]
    if not names:
        return pl.LazyFrame(), []
    types = {
        name: common_type({schema[slot(name)] for schema in schemas if slot(name) in schema})
        for name in names
    }
    aligned = [_aligned(*each, types) for each in zip(frames, schemas, strict=True)]
    whole = pl.concat(aligned) if len(aligned) > 1 else aligned[0]
    return (
        whole.select(pl.col(slot(name)).alias(name) for name in names),
        [note for name in names if (note := _absence(name, filled, schemas))],
    )


def _with_partitions(piece: Piece) -> pl.LazyFrame:
    own = piece.frame.collect_schema()
    return piece.frame.with_columns(
        pl.lit(value, pl.String).alias(key)
        for key, value in piece.partitions.items()
        if key not in own
    )


def _aligned(
    frame: pl.LazyFrame, schema: pl.Schema, types: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    targets = {slot(name): dtype for name, dtype in types.items()}
    changes = {
        key: converted(pl.col(key), schema[key], dtype) if key in schema else pl.lit(None, dtype)
        for key, dtype in targets.items()
        if schema.get(key) != dtype
    }
    return frame.with_columns(**changes).select(*targets)


def _refuse_strangers(pieces: Sequence[Piece]) -> None:
    strangers = [piece for piece in pieces if FILLER in piece.frame.collect_schema()]
    if 0 < len(strangers) < len(pieces):
        raise InputError(
            f"{strangers[0].names[0]} has none of the columns that the contract uses, though "
            "other files of the log do. Move it away, or name the log's files with a glob."
        )


def _absence(name: str, pieces: Sequence[Piece], schemas: Sequence[pl.Schema]) -> Note | None:
    lacking = [
        part
        for piece, schema in zip(pieces, schemas, strict=True)
        if slot(name) not in schema
        for part in piece.names
    ]
    if not lacking:
        return None
    return Note(
        name,
        f"Column {quoted(name)} is absent from {counted(len(lacking), 'file')} of the log, "
        f"starting with {lacking[0]}. It is read as empty there.",
    )
