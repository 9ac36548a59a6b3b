"""What a reader hands to the counting step."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fairpath.errors import FairpathError
from fairpath.values.numbers import DecimalMark


@dataclass(frozen=True)
class Input:
    """One file or frame that was read."""

    name: str
    bytes: int | None
    rows: int | None


@dataclass(frozen=True)
class Note:
    """Something a reader did that the user should know of. It holds no value from a row."""

    subject: str
    message: str
    warning: bool = True


@dataclass(frozen=True)
class Source:
    """A log, opened but not yet read."""

    name: str
    """What messages call the log."""
    columns: tuple[str, ...]
    """Every column of the log, as it is spelt there."""
    frame: pl.LazyFrame
    """The wanted columns that the log has, each named as it was asked for. Their types are
    Boolean, integer, float, Decimal, String, Date, or Datetime in microseconds with no zone."""
    rows: int | None
    """How many rows the files say they hold, where they say so."""
    bytes: int | None
    """The size of the files together."""
    decimal: DecimalMark | None
    """The decimal mark that the kind of file or its other columns suggest; None if in doubt."""
    inputs: Callable[[], list[Input]]
    """What was read. Row counts are complete once the frame has been scanned to its end."""
    notes: Callable[[], list[Note]]
    """Complete once the frame has been scanned to its end."""
    blame: Callable[[BaseException], FairpathError | None]
    """Given what a scan of the frame raised, the error that names the part at fault, if any is."""
