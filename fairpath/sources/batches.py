"""A Python generator of batches as a lazy frame."""

import atexit
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager

import polars as pl
from polars.io.plugins import register_io_source

Batches = Generator[pl.DataFrame, None, None]


class _Scans:
    """The scans under way.

    After `head` or an error, a Polars thread reads one more batch when the query has returned.
    If Python shuts down during that, the process aborts.
    """

    def __init__(self) -> None:
        self._running: set[object] = set()
        self._last_end = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._running.add(scan := object())
        try:
            yield
        finally:
            self._last_end = time.monotonic()
            self._running.discard(scan)

    def wait(self) -> None:
        deadline = time.monotonic() + 10
        # The thread needs Python for a moment after its scan has ended, too.
        while (now := time.monotonic()) < deadline and (
            self._running or now < self._last_end + 0.05
        ):
            time.sleep(0.01)


_scans = _Scans()
atexit.register(_scans.wait)


def scan_batches(
    read: Callable[[list[str], int | None], Batches], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """`read` is called for each scan, with the columns needed and the most rows needed."""

    def source(
        columns: list[str] | None, _: pl.Expr | None, most: int | None, __: int | None
    ) -> Iterator[pl.DataFrame]:
        # A batch with no columns would lose its height, and with it the count of rows.
        names = list(schema) if columns is None else columns or list(schema)[:1]
        with _scans.running(), closing(read(names, most)) as batches:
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
