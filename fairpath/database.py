"""DuckDB connections that never reach for the network."""

from pathlib import Path

import duckdb


def connect(path: Path | None = None) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        ":memory:" if path is None else str(path.absolute()),
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # It is only ever given small tables, for which more threads cost more than they save.
            "threads": 1,
            # The clients that BI drivers bundle cannot open a file in a newer format.
            "storage_compatibility_version": "v1.0.0",
        },
    )
