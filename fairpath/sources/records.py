"""Lines of separated text as records. Slow and exact: it decides whatever is irregular."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fairpath.errors import InputError
from fairpath.sources import limits

_STILL_OPEN = re.compile(r' *+"(?:[^"]++|"")*+\Z')


class Row(NamedTuple):
    """The cells of a record or of a sheet's row, and the line where it starts."""

    line: int
    cells: list[str]


class QuoteError(InputError):
    """A quoted field does not end where a field ends."""


@dataclass(frozen=True)
class Dialect:
    """How one file separates and quotes its fields."""

    where: str
    separator: str
    quotes: str
    width: int = 0
    """How many fields a record should have; 0 while that is not known."""

    @cached_property
    def _readings(self) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
        """For each way to put a quote inside quotes: a field, and what its escapes look like."""
        mark = re.escape(self.separator)
        gap = "" if self.separator == " " else " *+"
        # `"Bob" Smith` is no quoted field, but it hides no separator, so it can stand as it is.
        bare = rf'((?!{gap}")[^{mark}\n]*+|{gap}"[^"\\{mark}\n]*+"(?!")[^{mark}\n]++)'
        return [
            (re.compile(rf'(?:{gap}=?"({inside})"{gap}|{bare})([{mark}\n])'), re.compile(escape))
            for inside, escape in [
                (r'(?:[^"]++|"")*+', '"(")'),
                (r'(?:[^"\\]++|\\[\s\S])*+', r'\\(["\\])'),
            ]
        ]

    def record(self, text: str, start: int, line: int, is_all: bool) -> tuple[list[str], int]:
        """The cells of the record at `start`, and where the next one starts.

        Unless the text `is_all` there is, a quote that is still open at its end may yet close.
        """
        end = text.index("\n", start)
        if self.quotes == "none" or text.find('"', start, end) < 0:
            return text[start:end].split(self.separator, limits.COLUMNS), end + 1
        cells, end, is_whole = self._split(text, start, *self._readings[0])
        may_close = not is_whole and not is_all and _STILL_OPEN.match(text, end)
        if not may_close and (not is_whole or self.width not in (0, len(cells))):
            # Spark and MySQL write \" where the standard has "".
            other, other_end, other_is_whole = self._split(text, start, *self._readings[1])
            if other_is_whole and (not is_whole or len(other) == self.width):
                return other, other_end
        if not is_whole:
            raise QuoteError(
                f"{self.where} line {line} has a quote that is never closed, or is closed in the "
                "middle of a field. Mend it, or set format.quotes to none if quotes are plain text."
            )
        return cells, end

    def _split(
        self, text: str, at: int, field: re.Pattern[str], escape: re.Pattern[str]
    ) -> tuple[list[str], int, bool]:
        """The cells that can be read, where they end, and whether the record ends there too."""
        cells: list[str] = []
        while match := field.match(text, at):
            inside, bare, end = match.groups()
            if inside is not None:
                bare = escape.sub(r"\1", inside) if '"' in inside or "\\" in inside else inside
            cells.append(bare)
            at = match.end()
            if end == "\n" or len(cells) > limits.COLUMNS:
                return cells, at, True
        return cells, at, False

    def hides_rows(self, cell: str, position: int, width: int) -> bool:
        """Whether a cell is just what two stray quotes would make of the rows between them."""
        if self.quotes != "check":
            return False
        first, *middle, last = cell.split("\n")
        return (
            first.count(self.separator) == width - 1 - position
            and last.count(self.separator) <= width - 1
            and all(not each or each.count(self.separator) == width - 1 for each in middle)
            and (last.count(self.separator) == position or any(middle))
        )


class Cursor:
    """A place in a stream of text blocks, always at the start of a record."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self.text, self.at, self.line = "", 0, 1
        self.ended = False

    @property
    def waiting(self) -> int:
        """How many characters are in hand."""
        return len(self.text) - self.at

    def extend(self) -> bool:
        """Takes in another block; false if there is none."""
        block = next(self._blocks, None)
        self.text, self.at = self.text[self.at :] + (block or ""), 0
        self.ended = block is None
        return not self.ended

    def advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def skip_to(self, line: int) -> None:
        while self.line < line and (self.waiting or self.extend()):
            self.advance(self.text.index("\n", self.at) + 1)

    def row(self, dialect: Dialect) -> Row | None:
        """The next record; None at the end of the text."""
        if not self.waiting and not self.extend():
            return None
        while True:
            is_all = self.ended or self.waiting > limits.ROW_CHARACTERS
            try:
                cells, end = dialect.record(self.text, self.at, self.line, is_all)
                break
            except QuoteError:
                if is_all:
                    raise
                self.extend()
        row = Row(self.line, cells)
        self.advance(end)
        return row
