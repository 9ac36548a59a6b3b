"""The contract's `format` key: answers for what a file cannot say about itself."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from fairpath.contract.base import Part, Text, Texts
from fairpath.wording import quoted

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


class Format(Part):
    """How files are written. Each key is needed only where fairpath asks for it."""

    dates: Text | None = None
    """`day_first`, `month_first`, or a pattern such as `%d%m%Y`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    separator: str | None = None
    """The character between the fields of a text file, or `tab`."""
    encoding: Text | None = None
    """The encoding of text files, such as `shift_jis`."""
    header_row: int | None = Field(default=None, ge=1)
    """The line or row that holds the column names, from 1."""
    columns: Texts = ()
    """The column names of files that have no header."""
    short_rows: Literal["refuse", "pad"] = "refuse"
    """`pad` reads the missing last fields of a short row as empty."""
    quotes: Literal["check", "trust", "none"] = "check"
    """`trust` allows quoted fields that look like several rows; `none` reads `"` as plain text."""
    footers: Literal["skip", "keep"] = "skip"
    """`keep` counts last rows that look like totals or remarks."""
    sheet: Text | None = None
    """The sheet of a workbook."""

    @field_validator("dates")
    @classmethod
    def _order_or_pattern(cls, dates: str) -> str:
        if dates not in ("day_first", "month_first") and "%" not in dates:
            raise ValueError("must be day_first, month_first, or a pattern such as '%d/%m/%Y'.")
        return dates

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str) -> str:
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError("must be one ASCII character, such as ';', or the word tab.")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
            return codecs.lookup(encoding).name
        except (LookupError, ValueError):
            raise ValueError(
                f"{quoted(encoding)} is no text encoding. Try utf-8, utf-16 or windows-1252."
            ) from None
