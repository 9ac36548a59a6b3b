"""Shows that a long scan is moving: as a bar on a terminal, and as an odd line in a log file."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_QUIET_SECONDS = 1
_SECONDS_BETWEEN_LINES = 30


@contextmanager
def scan_progress() -> Iterator[Callable[[int, int | None], None]]:
    console = Console(stderr=True)
    columns = (
        TextColumn("Reading"),
        BarColumn(),
        TextColumn("{task.completed:,} rows"),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4)
    task = bar.add_task("", total=None)
    due = time.monotonic() + (_QUIET_SECONDS if console.is_terminal else _SECONDS_BETWEEN_LINES)

    def update(rows: int, total: int | None) -> None:
        nonlocal due
        bar.update(task, completed=rows, total=total)
        if time.monotonic() < due:
            return
        due += _SECONDS_BETWEEN_LINES
        if console.is_terminal:
            bar.start()
        else:
            print(f"Read {rows:,}{f' of {total:,}' if total else ''} rows.", file=sys.stderr)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
