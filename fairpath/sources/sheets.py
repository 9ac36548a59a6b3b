"""The sheets of an xlsx workbook as rows of text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Any

from fairpath.errors import FairpathError, InputError
from fairpath.sources import limits
from fairpath.sources.dtypes import object_as_text
from fairpath.sources.kinds import damaged
from fairpath.sources.parts import Part
from fairpath.sources.records import Row

_ZERO_PADDED = re.compile(r"0{2,40}")
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell [^>]*?ref=.([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})")
_HIDDEN = re.compile(rb'<(?:\w+:)?row r="([0-9]{1,7})"[^>]*? hidden="(?:1|true)"')
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]{1,3}[0-9]{1,7})"(?![^>]*t="str")[^>]*>'
    rb"<f[ >][^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)


@dataclass
class Markup:
    """What openpyxl does not tell of a sheet that it streams. Rows and columns count from 1."""

    merged: set[tuple[int, int, int, int]] = field(default_factory=set)
    """First column, first row, last column, last row."""
    hidden_rows: set[int] = field(default_factory=set)
    uncomputed: dict[int, set[int]] = field(default_factory=dict)
    """The rows of formulas that have no saved result, by column."""


@contextmanager
def open_sheets(part: Part) -> Iterator[list[Any]]:
    """The workbook's sheets, for as long as the context lasts."""
    import openpyxl

    with part.open() as file, warnings.catch_warnings():
        # They are about styles and extensions, and some quote a cell.
        warnings.simplefilter("ignore")
        try:
            _refuse_huge(part, zipfile.ZipFile(file))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            if len(book.sheetnames) < _declared_sheets(book):
                raise damaged(part)
            yield list(book.worksheets)
        except FairpathError:
            raise
        except Exception:
            # openpyxl has no error of its own: damage shows as almost any built-in one.
            raise damaged(part) from None


def _declared_sheets(book: Any) -> int:
    """openpyxl passes over a sheet whose file is missing."""
    names = book._archive.namelist()
    listed = book._archive.read("xl/workbook.xml") if "xl/workbook.xml" in names else b""
    return len(re.findall(rb"<(?:\w+:)?sheet [^>]*:id=.\w", listed))


def _refuse_huge(part: Part, archive: zipfile.ZipFile) -> None:
    """zipfile stops at the size that a member declares, so the declared sizes are a true bound."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    held = sum(size for name, size in sizes.items() if not re.search("/(worksheets|media)/", name))
    total = sum(sizes.values())
    is_bomb = total > limits.WORKBOOK_RATIO * max(part.entry.size, 100_000)
    if is_bomb or total > limits.WORKBOOK_BYTES or held > limits.WORKBOOK_TABLE_BYTES:
        raise InputError(f"{part.shown} is too large a workbook once unpacked. Save it as CSV.")


def sheet_rows(sheet: Any, where: str) -> Iterator[Row]:
    """Each row up to its last filled cell."""
    # The recorded size is often wrong, and openpyxl would drop the rows beyond it.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > limits.WORKBOOK_ROWS:
            raise InputError(
                f"{where} has more than {limits.WORKBOOK_ROWS:,} rows. Save it as CSV."
            )
        texts = ["" if cell.value is None else _text(cell) for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        yield Row(line, texts)


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        # Null, but not blank: a row of errors is still a row.
        return "\\N"
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, float):
        # Excel shows and compares 15 digits: its 0.1 + 0.7 is 0.8.
        value = float(f"{value:.15g}") if abs(value) < 1e15 else value
    text = object_as_text(value) or ""
    if cell.data_type == "n" and text.isdigit() and _ZERO_PADDED.fullmatch(cell.number_format):
        return text.zfill(len(cell.number_format))
    return text


def sheet_markup(sheet: Any) -> Markup:
    """Searching the XML costs a small part of what parsing it again would."""
    from openpyxl.utils.cell import coordinate_to_tuple

    markup, window = Markup(), b""
    with sheet._get_source() as source:
        while chunk := source.read(1 << 22):
            window = window[-10_000:] + chunk
            markup.hidden_rows.update(map(int, _HIDDEN.findall(window)))
            for area in _MERGED.findall(window):
                (top, left), (bottom, right) = map(coordinate_to_tuple, area.decode().split(":"))
                markup.merged.add((left, top, right, bottom))
            for cell in _UNCOMPUTED.findall(window):
                row, column = coordinate_to_tuple(cell.decode())
                markup.uncomputed.setdefault(column, set()).add(row)
    return markup
