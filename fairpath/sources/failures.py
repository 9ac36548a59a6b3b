"""Finding the cause of a failed scan."""

import polars as pl

from fairpath.errors import FairpathError, InputError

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


def failing(name: str, error: BaseException) -> InputError:
    """For a query of the user's own. The engine's words may quote a row, so they are left out."""
    return InputError(
        f"Reading {name} failed with {type(error).__name__}. Run it on its own to see the cause."
    )
