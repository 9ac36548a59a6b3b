"""A Python generator of batches as a lazy frame."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing

import polars as pl
from polars.io.plugins import register_io_source

Batches = Generator[pl.DataFrame, None, None]


def scan_batches(
    read: Callable[[list[str], int | None], Batches], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """`read` is called for each scan, with the columns needed and the most rows needed."""

    def source(
        columns: list[str] | None, _: pl.Expr | None, most: int | None, __: int | None
    ) -> Iterator[pl.DataFrame]:
        # A batch with no columns would lose its height, and with it the count of rows.
        names = list(schema) if columns is None else columns or list(schema)[:1]
        with closing(read(names, most)) as batches:
            for batch in batches:
                yield batch.select(names)[:most]
                if most is not None and (most := most - batch.height) <= 0:
                    return

    # Filters stay with Polars: to hand one to the source it would have to pickle Python code.
    return register_io_source(source, schema=schema).map_batches(
        lambda batch: batch,
        predicate_pushdown=False,
        projection_pushdown=True,
        slice_pushdown=True,
        streamable=True,
        validate_output_schema=False,
    )
