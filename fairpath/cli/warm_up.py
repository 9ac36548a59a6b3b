"""Loads Great Expectations while the log is being scanned. Its import takes seconds."""

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from fairpath.counting.local import Progress
from fairpath.quality.suite import load_library


def _load() -> None:
    # The library imports PySpark wherever it is installed, which here is time lost.
    blocked = {"pyspark"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    gc.disable()
    # A failure here comes up again, and is reported, when the library is first used.
    with contextlib.suppress(Exception):
        load_library()
    for name in blocked:
        del sys.modules[name]
    # What was imported stays for good, so the collector need not go over it again.
    gc.freeze()
    gc.enable()


@contextlib.contextmanager
def warming_up(progress: Progress) -> Iterator[Progress]:
    """Starts with the first rows, so a run that fails before them does not wait for it.

    Only for the command, which owns its process: the import briefly changes global settings.
    """
    first = threading.Lock()

    def tell(rows: int, total: int | None) -> None:
        if first.acquire(blocking=False) and "great_expectations" not in sys.modules:
            loader.submit(_load)
        progress(rows, total)

    with ThreadPoolExecutor(1) as loader:
        yield tell
