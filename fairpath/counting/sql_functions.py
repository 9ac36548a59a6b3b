"""The SQL operators and functions whose arguments are each read as one fixed kind."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from sqlglot import exp

from fairpath.counting.operands import Kind, Reading
from fairpath.errors import ContractError
from fairpath.values import arithmetic
from fairpath.values.arithmetic import Floats, calculated

#: A `place` is a whole number that counts characters.
Argument = Reading | Literal["place"]


class Function(NamedTuple):
    reads: dict[str, Argument]
    """For each part of the node, in the order of the arguments."""
    gives: Kind
    apply: Callable[..., pl.Expr]


def _remainder(top: Floats, bottom: Floats) -> Floats:
    if np.any(np.isfinite(top) & (np.abs(top) >= arithmetic.EXACT_UNDER)):
        raise ContractError(
            "The SQL operator % cannot be exact on numbers of 16 digits or more. "
            "Take their last digits first, as in right(COLUMN, 6) % 10."
        )
    return arithmetic.remainder(top, bottom)


def _substring(text: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    """A negative start counts from the end, and a negative length runs backwards."""
    size = text.str.len_chars().cast(pl.Int64)
    first = pl.when(start < 0).then(size + start).otherwise(start - 1)
    if length is None:
        return text.str.slice(first.clip(0))
    low, high = first + length.clip(upper_bound=0), first + length.clip(0)
    return pl.when(length.is_not_null()).then(
        text.str.slice(low.clip(0), high.clip(0) - low.clip(0))
    )


def _replace(text: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    replaced = pl.when(old == "").then(text).otherwise(text.str.split(old).list.join(new))
    return pl.when(new.is_not_null()).then(replaced)


_NUMBERS: dict[str, Argument] = {"this": "real", "expression": "real"}
_TEXTS: dict[str, Argument] = {"this": "text", "expression": "text"}
_ANSWERS: dict[str, Argument] = {"this": "answer", "expression": "answer"}
_PIECE: dict[str, Argument] = {"this": "text", "expression": "place"}

FUNCTIONS: dict[type, Function] = {
    exp.And: Function(_ANSWERS, "answer", operator.and_),
    exp.Or: Function(_ANSWERS, "answer", operator.or_),
    exp.Not: Function(_ANSWERS, "answer", operator.inv),
    exp.Add: Function(_NUMBERS, "number", partial(calculated, arithmetic.add)),
    exp.Sub: Function(_NUMBERS, "number", partial(calculated, arithmetic.subtract)),
    exp.Mul: Function(_NUMBERS, "number", partial(calculated, arithmetic.multiply)),
    exp.Div: Function(_NUMBERS, "number", partial(calculated, arithmetic.divide)),
    exp.Mod: Function(_NUMBERS, "number", partial(calculated, _remainder)),
    exp.Neg: Function(_NUMBERS, "number", lambda number: 0.0 - number),
    exp.Abs: Function(_NUMBERS, "number", pl.Expr.abs),
    exp.Floor: Function(_NUMBERS, "number", pl.Expr.floor),
    exp.Ceil: Function(_NUMBERS, "number", lambda number: 0.0 - (0.0 - number).floor()),
    exp.DPipe: Function(_TEXTS, "text", operator.add),
    exp.Lower: Function(_TEXTS, "text", lambda text: text.str.to_lowercase()),
    exp.Upper: Function(_TEXTS, "text", lambda text: text.str.to_uppercase()),
    exp.Trim: Function(_TEXTS, "text", lambda text: text.str.strip_chars()),
    exp.Length: Function(_TEXTS, "number", lambda text: text.str.len_chars().cast(pl.Int64)),
    exp.StartsWith: Function(_TEXTS, "answer", lambda text, start: text.str.starts_with(start)),
    exp.EndsWith: Function(_TEXTS, "answer", lambda text, end: text.str.ends_with(end)),
    exp.Contains: Function(_TEXTS, "answer", lambda t, part: t.str.contains(part, literal=True)),
    exp.Replace: Function({**_TEXTS, "replacement": "text"}, "text", _replace),
    exp.Left: Function(_PIECE, "text", lambda text, length: text.str.head(length)),
    exp.Right: Function(_PIECE, "text", lambda text, length: text.str.tail(length)),
    exp.Substring: Function(
        {"this": "text", "start": "place", "length": "place"}, "text", _substring
    ),
    exp.Year: Function({"this": "time"}, "number", lambda time: time.dt.year().cast(pl.Int64)),
    exp.Month: Function({"this": "time"}, "number", lambda time: time.dt.month().cast(pl.Int64)),
    exp.Day: Function({"this": "time"}, "number", lambda time: time.dt.day().cast(pl.Int64)),
}
