"""A column or expression with its kind, and the rules for reading one kind as another."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from fairpath.counting.spellings import Spellings
from fairpath.errors import ContractError
from fairpath.matching import name_key
from fairpath.values.text import as_answer, as_text, match_keys, trimmed
from fairpath.values.times import DAY_FIRST, TIME, parse_times
from fairpath.wording import quoted

Kind = Literal["number", "text", "answer", "time", "null"]
Comparison = Callable[[pl.Expr, pl.Expr], pl.Expr]

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T].*)?")


def inner_name(column: str) -> str:
    """What a log's column is called during a scan. Polars cannot take it for a pattern."""
    return f"column: {name_key(column)}"


@dataclass(frozen=True)
class Operand:
    expr: pl.Expr
    kind: Kind
    name: str = ""
    """The column or SQL that it comes from, for messages and for settling its spelling."""
    literal: str | None = None
    """The text, if it is a quoted constant."""


@dataclass(frozen=True)
class Operands:
    """Reads the columns of a frame with this schema."""

    schema: Mapping[str, pl.DataType]
    spellings: Spellings

    def column(self, name: str) -> Operand:
        column, dtype = pl.col(inner_name(name)), self.schema[inner_name(name)]
        if dtype == pl.Boolean:
            return Operand(column, "answer", name_key(name))
        if dtype.is_temporal():
            return Operand(column.cast(TIME), "time", name_key(name))
        if dtype.is_numeric():
            # Float32 stays so: widened, its 0.7 would fall short of a threshold of 0.7.
            number = column.cast(pl.Float64) if dtype.is_decimal() else column
            return Operand(
                number.fill_nan(None) if dtype.is_float() else number, "number", name_key(name)
            )
        return Operand(trimmed(column), "text", name_key(name))

    def dtype(self, expr: pl.Expr) -> pl.DataType:
        return pl.LazyFrame(schema=dict(self.schema)).select(expr).collect_schema().dtypes()[0]

    def text(self, value: Operand) -> pl.Expr:
        text = as_text(value.expr, self.dtype(value.expr))
        return text.str.strip_suffix(" 00:00:00.000000") if value.kind == "time" else text

    def number(self, value: Operand) -> pl.Expr:
        if value.kind == "time":
            raise ContractError(
                f"{quoted(value.name)} holds dates, where a number is needed. Use SQL, and compare "
                "it with a date such as '2026-01-31' or take year(...) or date_diff(...) of it."
            )
        if value.literal is not None and _NUMBER.fullmatch(value.literal):
            return pl.lit(float(value.literal))
        if value.kind == "text":
            return self.spellings.numbers(value.expr, value.name)
        return value.expr if value.kind == "number" else value.expr.cast(pl.Float64)

    def answer(self, value: Operand) -> pl.Expr:
        if value.kind in ("answer", "null"):
            return value.expr.cast(pl.Boolean)
        return as_answer(match_keys(self.text(value)))

    def time(self, value: Operand) -> pl.Expr:
        if value.kind in ("time", "null"):
            return value.expr.cast(TIME)
        if value.literal is None:
            return self.spellings.times(self.text(value), value.name)
        times, clues = parse_times(pl.Series([value.literal]), DAY_FIRST)
        if times[0] is None or clues & {"?", "?."}:
            raise ContractError(f"Write the date {quoted(value.literal)} as 'YYYY-MM-DD'.")
        return pl.lit(times[0], TIME)

    def as_kind(self, value: Operand, kind: Kind) -> pl.Expr:
        read = {"number": self.number, "answer": self.answer, "time": self.time}
        return read.get(kind, self.text)(value)

    def filled(self, value: Operand) -> Operand:
        """For asking whether there is a value: `NA` in a column of numbers or dates is none."""
        if value.kind != "text" or value.literal is not None:
            return value
        return replace(value, expr=self.spellings.without_na(value.expr, value.name))

    def compare(self, how: Comparison, left: Operand, right: Operand) -> pl.Expr:
        """Compares in the kind that both sides suggest, so that a text file acts as a typed one."""
        kinds, ordered = {left.kind, right.kind}, how not in (operator.eq, operator.ne)
        literal = left.literal if left.literal is not None else right.literal
        numeric = literal is not None and _NUMBER.fullmatch(literal) is not None

        def within(kind: Kind) -> pl.Expr:
            return how(self.as_kind(left, kind), self.as_kind(right, kind))

        if "null" in kinds:
            return pl.lit(None, pl.Boolean)
        if literal == "":
            return how(self.text(left).fill_null(""), self.text(right).fill_null(""))
        if "time" in kinds or _ISO_DATE.fullmatch(literal or ""):
            return within("time")
        if "answer" in kinds and "number" not in kinds:
            return within("answer")
        if ("number" in kinds and (literal is None or numeric)) or (numeric and ordered):
            return within("number")
        if literal is not None and not numeric:
            return within("text")
        if ordered:
            # Two columns of text. A number against a word, such as NA, has no order.
            words = ~(self.text(left) + self.text(right)).str.contains("[0-9]")
            return pl.coalesce(
                within("number"), within("time"), pl.when(words).then(within("text"))
            )
        return how(_without_zeros(left.expr), _without_zeros(right.expr))


def _without_zeros(text: pl.Expr) -> pl.Expr:
    """`1.0` as `1` and `1.50` as `1.5`; `01` stays."""
    return text.str.replace(r"^(-?(?:0|[1-9][0-9]*))(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")
