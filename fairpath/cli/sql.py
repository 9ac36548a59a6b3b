"""The command `sql`."""

from fairpath.cli.exits import reported, unless_unread
from fairpath.shipped import shipped


def sql() -> None:
    """Print DuckDB macros for intervals, stages and the ledger."""
    with reported(), unless_unread():
        for name in ("macros", "table_macros"):
            print(shipped(f"sql/{name}.sql").read_text(encoding="utf-8"))
