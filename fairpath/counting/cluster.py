"""Rows on a Spark cluster, worked on a partition at a time by the same Polars code as at home."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import polars as pl
import pyarrow
from pyspark.sql import SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from fairpath.contract.format import Format
from fairpath.counting.frames import is_spark_frame
from fairpath.counting.guard import TooManyCells, TooManyValues
from fairpath.counting.operands import inner_name
from fairpath.counting.partitions import lazily
from fairpath.counting.tables import Table
from fairpath.errors import FairpathError
from fairpath.sources import Input, Source, open_log
from fairpath.sources.dtypes import converted

_T = TypeVar("_T")
Batches = Iterator[pyarrow.RecordBatch]

_ROWS_IN_A_TASK = 20_000_000
_BYTES_IN_A_TASK = 128 * 2**20


@dataclass(frozen=True)
class Remote:
    """A Spark frame, and how a worker turns a partition of it into the rows meant.

    Steps are composed on the worker. Rows go back to Spark only when they must be shuffled.
    """

    frame: Any
    read: Callable[[Batches], pl.LazyFrame]
    schema: pl.Schema

    @classmethod
    def of(cls, frame: Any, schema: pl.Schema) -> "Remote":
        """For a frame whose columns are those of the schema, in order."""

        def read(batches: Batches) -> pl.LazyFrame:
            return lazily(lambda: (_as_polars(batch, schema) for batch in batches), schema)

        return cls(frame, read, schema)

    def blank(self) -> pl.LazyFrame:
        return pl.LazyFrame(schema=self.schema)

    def then(self, step: Callable[[pl.LazyFrame], pl.LazyFrame]) -> "Remote":
        read = self.read
        return Remote(self.frame, lambda b: step(read(b)), step(self.blank()).collect_schema())

    def names(self, columns: Sequence[str]) -> list[str]:
        """What `in_spark` calls these columns. Spark would take a dot in a name for a path."""
        return [f"c{self.schema.names().index(column)}" for column in columns]

    def in_spark(self) -> Any:
        read, names = (
            self.read,
            dict(zip(self.schema, self.names(self.schema.names()), strict=True)),
        )
        # Spark has no unsigned or 128-bit integers.
        wide = {n: pl.Decimal(38, 0) for n, t in self.schema.items() if t in (pl.UInt64, pl.Int128)}
        casts: Any = {n: pl.Int64 for n, t in self.schema.items() if t.is_unsigned_integer()} | wide

        def arrow(rows: pl.DataFrame) -> pyarrow.Table:
            return rows.cast(casts).rename(names).to_arrow(compat_level=pl.CompatLevel.oldest())

        schema = from_arrow_schema(arrow(self.blank().collect()).schema, prefer_timestamp_ntz=True)
        target = to_arrow_schema(schema, timezone="UTC")

        def work(batches: Batches) -> Batches:
            for rows in read(batches).collect_batches():
                yield from arrow(rows).cast(target).to_batches()

        return self.frame.mapInArrow(work, schema)

    def gathered(self, task: Callable[[pl.LazyFrame], _T]) -> Iterator[_T]:
        """The small result of a task on each partition. A refusal on a worker is raised here."""
        read = self.read

        def work(batches: Batches) -> Batches:
            try:
                result: Any = task(read(batches))
            except (FairpathError, TooManyValues, TooManyCells) as refusal:
                result = refusal
            yield pyarrow.record_batch({"result": [pickle.dumps(result)]})

        for row in self.frame.mapInArrow(work, "result binary").collect():
            if isinstance(result := pickle.loads(row.result), Exception):
                raise result
            yield result


def _as_polars(batch: pyarrow.RecordBatch, schema: pl.Schema) -> pl.DataFrame:
    rows = pl.DataFrame(batch.rename_columns(schema.names()))
    zoned = pl.selectors.datetime(time_zone="*")
    return rows.with_columns(zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)).cast(
        schema
    )


class Opener:
    """Opens logs as `open_log` does, Spark frames included, and gives their rows on the cluster."""

    def __init__(self, session: SparkSession) -> None:
        self.session = session
        self._logs: dict[int, Any] = {}

    def __call__(self, log: Any, wanted: Sequence[str], format: Format) -> Source:
        if is_spark_frame(log):
            source = _described(log, wanted, format)
        else:
            source = open_log(log, wanted, format)
        self._logs[id(source)] = log
        return source

    def rows(self, table: Table) -> Remote:
        log, schema = self._logs[id(table.source)], table.frame().collect_schema()
        if is_spark_frame(log):
            chosen = (_column(log, name).alias(f"c{n}") for n, name in enumerate(table.columns))
            return Remote.of(log.select(*chosen), schema)
        if table.source.bytes is None:
            rows = table.frame().collect().to_arrow(compat_level=pl.CompatLevel.oldest())
            frame = self.session.createDataFrame(
                rows.rename_columns([f"c{n}" for n in range(len(schema))])
            )
            return Remote.of(frame, schema)
        tasks = list(_tasks(table.source.inputs(), self.session.sparkContext.defaultParallelism))
        columns, format = table.columns, table.format

        def read(batches: Batches) -> pl.LazyFrame:
            mine = [tasks[number] for batch in batches for number in batch[0].to_pylist()]
            parts = [
                _aligned(open_log(files, columns, format), schema).slice(*span)
                for files, span in mine
            ]
            return pl.concat([pl.LazyFrame(schema=schema), *parts])

        return Remote(
            self.session.range(len(tasks), numPartitions=max(1, len(tasks))), read, schema
        )


def _paths(schema: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each plain column or struct field of a Spark schema, with its type."""
    for field in schema.fields:
        if hasattr(field.dataType, "fields"):
            yield from _paths(field.dataType, (*above, field.name))
        else:
            yield (*above, field.name), field


def _column(frame: Any, name: str) -> Any:
    path = next(p for p, _ in _paths(frame.schema) if inner_name(".".join(p)) == inner_name(name))
    return functions.col(".".join("`" + step.replace("`", "``") + "`" for step in path))


def _described(frame: Any, wanted: Sequence[str], format: Format) -> Source:
    """A source with a Spark frame's columns and none of its rows."""
    fields = dict(_paths(frame.schema))
    needed = {p: f for p, f in fields.items() if inner_name(".".join(p)) in map(inner_name, wanted)}
    types = to_arrow_schema(type(frame.schema)(list(needed.values())), timezone="UTC").types
    arrays = [pyarrow.array([], kind) for kind in types]
    source = open_log(pyarrow.table(arrays, names=[".".join(p) for p in needed]), wanted, format)
    name = "the Spark DataFrame"
    return replace(
        source,
        name=name,
        columns=tuple(".".join(path) for path in fields),
        rows=None,
        inputs=lambda: [Input(name, None, None)],
        blame=lambda _: None,
    )


def _tasks(files: list[Input], workers: int) -> Iterator[tuple[list[str], tuple[int, int | None]]]:
    """Files to read together, and the span of their rows. A large Parquet file is shared out."""
    most_bytes = min(_BYTES_IN_A_TASK, sum(file.bytes or 0 for file in files) / workers)
    together: list[str] = []
    size = 0
    for file in files:
        if file.rows and file.rows > _ROWS_IN_A_TASK:
            step = math.ceil(file.rows / math.ceil(file.rows / _ROWS_IN_A_TASK))
            yield from (([file.name], (start, step)) for start in range(0, file.rows, step))
        elif file.rows != 0:
            together.append(file.name)
            if (size := size + (file.bytes or 0)) >= most_bytes:
                yield together, (0, None)
                together, size = [], 0
    if together:
        yield together, (0, None)


def _aligned(source: Source, schema: pl.Schema) -> pl.LazyFrame:
    """Some files of a log, in the columns and types of the whole."""
    own = source.frame.collect_schema()
    columns = {name: pl.lit(None, dtype) for name, dtype in schema.items()}
    for at, (name, dtype) in enumerate(own.items()):
        columns[inner_name(name)] = converted(pl.nth(at), dtype, schema[inner_name(name)])
    return source.frame.with_columns(**columns).select(schema.names())
