"""The errors that a user can cause. Anything else that escapes is a bug in fairpath."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


class FairpathError(Exception):
    """Base of every error that a user can cause. The message names the cause and the way out."""


class ContractError(FairpathError):
    """The contract cannot be used as written."""


class InputError(FairpathError):
    """A log, a saved audit or an output folder cannot be used."""


class QualityError(FairpathError):
    """A data-quality check stopped the audit. `quality` holds every finding, unmasked."""

    def __init__(self, message: str, quality: pl.DataFrame) -> None:
        super().__init__(message)
        self.quality = quality

    def __reduce__(self) -> tuple[type[QualityError], tuple[str, pl.DataFrame]]:
        return QualityError, (str(self), self.quality)
