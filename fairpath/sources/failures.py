"""Finding the cause of a failed scan."""

import polars as pl

from fairpath.errors import FairpathError

#: A panic is no Exception, and damaged files cause some.
POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def cause_in(error: BaseException | None) -> FairpathError | None:
    """The reader's own error, where Polars passed it on or wrapped it in another."""
    while error is not None and not isinstance(error, FairpathError):
        error = error.__cause__ or error.__context__
    return error


def scans_cleanly(frame: pl.LazyFrame) -> bool:
    """Whether every value can be read. Hashing makes Polars decode them all, and keeps none."""
    try:
        frame.select(pl.all().hash().max()).collect()
    except (Exception, pl.exceptions.PanicException):
        return False
    return True
