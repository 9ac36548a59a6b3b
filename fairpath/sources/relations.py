"""A DuckDB relation as a lazy frame, streamed."""

from collections import deque
from threading import Condition
from typing import Any, ClassVar
from weakref import WeakSet

import polars as pl

from fairpath.sources.batches import Batches, scan_batches
from fairpath.sources.failures import POLARS_FAILURES, failing

NAME = "the DuckDB relation"
_BATCH_ROWS = 250_000


class _Result:
    """A connection serves one result at a time. When a log and a joined table share one, the
    result that started first is moved into memory to make way for the other."""

    _lock = Condition()
    _open: ClassVar["WeakSet[_Result]"] = WeakSet()

    def __init__(self, relation: Any, terms: str, most: int | None) -> None:
        import duckdb

        def start() -> Any:
            query = relation.project(terms)
            return (query if most is None else query.limit(most)).to_arrow_reader(_BATCH_ROWS)

        with self._lock:
            try:
                self._reader = start()
            except duckdb.Error:
                # Polars lets go of a result that it has cut short only a moment later.
                self._lock.wait_for(lambda: not self._open, timeout=0.5)
                for other in list(self._open):
                    other._hold_the_rest()
                self._reader = start()
            self.schema = self._reader.schema
            self._held: deque[Any] = deque()
            self._open.add(self)
            if most is not None:
                self._hold_the_rest()

    def _hold_the_rest(self) -> None:
        if self._reader is not None:
            self._held.extend(self._reader)
            self._release()

    def _release(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None
            self._open.discard(self)
            self._lock.notify_all()

    def batches(self) -> Batches:
        try:
            while (batch := self._next()) is not None:
                yield pl.DataFrame(batch)
        finally:
            with self._lock:
                self._release()

    def _next(self) -> Any:
        with self._lock:
            if self._reader is not None:
                return next(self._reader, None)
            return self._held.popleft() if self._held else None


def scan_relation(relation: Any) -> pl.LazyFrame:
    """Its columns in order, under names that are distinct and need no quoting."""
    import duckdb

    def read(names: list[str], most: int | None) -> Batches:
        try:
            yield from _Result(relation, ", ".join(terms[name] for name in names), most).batches()
        except (duckdb.Error, OSError, ValueError) as error:
            raise failing(NAME, error) from None

    try:
        terms = {
            f"c{at}": f"#{at}{'::varchar' if _needs_text(str(kind)) else ''} as c{at}"
            for at, kind in enumerate(relation.types, 1)
        }
        empty = _Result(relation, ", ".join(terms.values()), 0).schema.empty_table()
        return scan_batches(read, pl.DataFrame(empty).schema)
    except (duckdb.Error, *POLARS_FAILURES) as error:
        raise failing(NAME, error) from None


def _needs_text(kind: str) -> bool:
    """Whether Polars cannot take this DuckDB type, or would take it as bytes."""
    is_opaque = kind in ("BIT", "BIGNUM", "UHUGEINT", "VARIANT")
    return is_opaque or "INTERVAL" in kind or "UNION(" in kind
