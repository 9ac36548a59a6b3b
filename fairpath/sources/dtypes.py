"""Typed columns as the few plain types that counting knows, without changing any value."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fairpath.errors import InputError
from fairpath.sources.columns import Wanted, pick, slot
from fairpath.values.text import as_text
from fairpath.wording import quoted

_FIT_A_FLOAT = (pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32)


@dataclass(frozen=True)
class Field:
    """A column, or a field of a struct column under its dotted name."""

    name: str
    dtype: pl.DataType
    path: tuple[int, ...]
    """The column's position, then the field's position in each struct on the way down."""
    widths: tuple[int, ...] = ()
    """How many fields each of those structs has."""

    def read(self, column: pl.Expr) -> pl.Expr:
        """This field's values in a plain type, given the column that holds it."""
        for position, width in zip(self.path[1:], self.widths, strict=True):
            # Renamed first, because even by position Polars takes some names for patterns.
            numbered = column.struct.rename_fields([str(at) for at in range(width)])
            column = numbered.struct.field(str(position))
        return _plain(column, self.dtype)


def fields_of(columns: Sequence[tuple[str, pl.DataType]]) -> list[Field]:
    """Every column, and every struct field whose dotted name is not a column's own."""
    taken = {slot(name) for name, _ in columns}
    return [
        field
        for position, (name, dtype) in enumerate(columns)
        for field in _with_inner_fields(Field(name, dtype, (position,)))
        if len(field.path) == 1 or slot(field.name) not in taken
    ]


def _with_inner_fields(field: Field) -> Iterator[Field]:
    yield field
    if isinstance(field.dtype, pl.Struct):
        for position, inner in enumerate(field.dtype.fields):
            dtype = inner.dtype if isinstance(inner.dtype, pl.DataType) else inner.dtype()
            name = f"{field.name}.{inner.name}"
            widths = (*field.widths, len(field.dtype.fields))
            yield from _with_inner_fields(Field(name, dtype, (*field.path, position), widths))


def pick_fields(fields: Sequence[Field], wanted: Wanted, where: str) -> dict[str, Field]:
    """The wanted fields by slot. Each holds one value in a row."""
    positions = pick([field.name for field in fields], wanted, where)
    picked = {key: fields[position] for key, position in positions.items()}
    for field in picked.values():
        if wanted is not None and field.dtype.is_nested():
            raise nested_column(where, field.name)
    return {key: field for key, field in picked.items() if not field.dtype.is_nested()}


def nested_column(where: str, name: str) -> InputError:
    """The refusal of a column of lists, maps or whole structs."""
    return InputError(
        f"{where}: column {quoted(name)} is nested, and a case needs one value. Name one field "
        f"of a struct, as in {quoted(name + '.field')}, or flatten the column first."
    )


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.BaseExtension):
        storage = dtype.ext_storage()
        return _plain(
            column.ext.storage(), storage if isinstance(storage, pl.DataType) else storage()
        )
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone:
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return column.cast(pl.Datetime("us"))
    if dtype == pl.Binary:
        return column.map_batches(_text_or_hex, return_dtype=pl.String, is_elementwise=True)
    if dtype == pl.Object:
        return column.map_batches(_objects_as_text, return_dtype=pl.String, is_elementwise=True)
    if dtype == pl.Duration:
        return column.dt.to_string("iso")
    if dtype == pl.Float16:
        return column.cast(pl.Float32)
    if dtype in (pl.Categorical, pl.Enum, pl.Time):
        return column.cast(pl.String)
    return column


def _text_or_hex(values: pl.Series) -> pl.Series:
    """Binary columns hold unmarked text, or ids such as UUIDs, which must stay distinct."""
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return _objects_as_text(values)


def _objects_as_text(values: pl.Series) -> pl.Series:
    return pl.Series([object_as_text(value) for value in values.to_list()], dtype=pl.String)


def object_as_text(value: object) -> str | None:
    """A Python value as `as_text` would write it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if value != value else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    return str(value)


def common_type(dtypes: Collection[pl.DataType]) -> pl.DataType:
    """A type that holds every value of each of these exactly. Text always does."""
    kinds = {dtype for dtype in dtypes if dtype != pl.Null}
    if len(kinds) == 1:
        return kinds.pop()
    if not kinds:
        return pl.String()
    if all(dtype in (*_FIT_A_FLOAT, pl.Int64) for dtype in kinds):
        return pl.Int64()
    if all(dtype in _FIT_A_FLOAT or dtype.is_float() for dtype in kinds):
        return pl.Float64()
    if all(dtype in (pl.Date, pl.Datetime) for dtype in kinds):
        return pl.Datetime("us")
    return pl.String()


def converted(column: pl.Expr, dtype: pl.DataType, target: pl.DataType) -> pl.Expr:
    """A column in the type that `common_type` chose."""
    if dtype == target:
        return column
    if target == pl.String:
        return as_text(column, dtype)
    if dtype == pl.Float32:
        # Widened directly, 0.7 becomes 0.699999988 and falls short of a threshold of 0.7.
        return column.cast(pl.String).cast(target)
    return column.cast(target)
