"""Each key as an expression over the rows of a log."""

import contextlib
import operator
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from fairpath.counting.keys import OTHER, Key, Plan
from fairpath.counting.operands import Operand, Operands, inner_name
from fairpath.counting.sql import compile_sql
from fairpath.errors import ContractError
from fairpath.values.text import among, as_text, match_keys
from fairpath.wording import quoted

_BOUNDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}


@dataclass(frozen=True)
class KeyReader:
    plan: Plan
    operands: Operands
    narrowed: Collection[Key] = ()
    """Keys whose columns proved to have too many values to keep them all."""

    def condition(self, sql: str) -> pl.Expr:
        value = compile_sql(sql, self.operands)
        if value.kind == "time":
            raise ContractError(f"The SQL {quoted(sql, 200)} gives a date, not true or false.")
        return self.operands.answer(value)

    def expression(self, key: Key) -> pl.Expr:
        """Values keep their own type here; they become text once they are few."""
        return self._expression(key).alias(key.name)

    def _expression(self, key: Key) -> pl.Expr:
        operands = self.operands
        if key.kind == "condition":
            return self.condition(key.source)
        value = compile_sql(key.source, operands) if key.is_sql else operands.column(key.source)
        match key.kind:
            case "present":
                return operands.filled(value).expr.is_not_null()
            case "bounds":
                number = operands.number(value)
                return pl.all_horizontal(_BOUNDS[word](number, at) for word, at in key.numbers)
            case "band":
                number = operands.number(value)
                past = [(number >= cut).cast(pl.UInt8) for _, cut in key.numbers]
                return pl.sum_horizontal(past, ignore_nulls=False).cast(pl.UInt8)
            case "stray" if value.kind != "text":
                return pl.lit(None, pl.Boolean)
            case "stray":
                written: pl.Expr = pl.when(operands.number(value).is_null()).then(value.expr)
            case _:
                written = self._written(key, value)
        if key.kind == "listed" or key in self.narrowed:
            return narrow(written, operands.dtype(written), self.plan.known_values(key))
        return written

    def _written(self, key: Key, value: Operand) -> pl.Expr:
        if value.kind == "time":
            return self.operands.text(value)
        return value.expr if key.is_sql else pl.col(inner_name(key.source))


def narrow(value: pl.Expr, dtype: pl.DataType, known: Collection[str]) -> pl.Expr:
    """The value as text if it is empty or its match key is known; else OTHER."""
    candidate = value
    if dtype.is_numeric():
        # Spares turning millions of numbers into text, only to find that few are listed.
        numbers = [float("nan")]
        for key in known:
            with contextlib.suppress(ValueError):
                numbers.append(float(key))
        width = pl.Float32 if dtype == pl.Float32 else pl.Float64
        candidate = pl.when(
            value.cast(width).is_in(pl.Series(numbers, dtype=width).implode())
        ).then(value)
        value = value.fill_nan(None) if dtype.is_float() else value
    text = as_text(candidate, dtype)
    kept = value.is_null() | among(match_keys(text), known)
    return pl.when(kept).then(text).otherwise(pl.lit(OTHER))
