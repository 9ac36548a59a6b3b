"""A vetted SQL expression as a Polars expression. The user's text is never run as SQL."""

import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import polars as pl
from sqlglot import exp

from fairpath.contract.conditions import column_name, parse
from fairpath.counting.operands import Kind, Operand, Operands
from fairpath.errors import ContractError
from fairpath.wording import inert, quoted

_COMPARISONS: dict[type, Any] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_INTERVALS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w", "month": "mo"}


def _divided(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom != 0).then(top / bottom)


def _remainder(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom != 0).then(top.sign() * (top.abs() % bottom.abs()))


def _substring(text: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    offset = pl.when(start > 0).then(start - 1).otherwise(start)
    return text.str.slice(offset, None if length is None else (length - (start == 0)).clip(0))


def _right(text: pl.Expr, length: pl.Expr) -> pl.Expr:
    return text.str.tail(length)


def _replace(text: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    return text.str.split(old).list.join(new)


#: Plain functions: how each argument is read, the kind of the result, and the function.
_Signature = tuple[dict[str, str], Kind, Callable[..., pl.Expr]]
_NUMBERS = {"this": "float", "expression": "float"}
_TEXTS = {"this": "text", "expression": "text"}
_ANSWERS = {"this": "answer", "expression": "answer"}
_FUNCTIONS: dict[type, _Signature] = {
    exp.And: (_ANSWERS, "answer", operator.and_),
    exp.Or: (_ANSWERS, "answer", operator.or_),
    exp.Not: (_ANSWERS, "answer", operator.inv),
    exp.Add: (_NUMBERS, "number", operator.add),
    exp.Sub: (_NUMBERS, "number", operator.sub),
    exp.Mul: (_NUMBERS, "number", operator.mul),
    exp.Div: (_NUMBERS, "number", _divided),
    exp.Mod: (_NUMBERS, "number", _remainder),
    exp.Neg: (_NUMBERS, "number", operator.neg),
    exp.Abs: (_NUMBERS, "number", pl.Expr.abs),
    exp.Floor: (_NUMBERS, "number", pl.Expr.floor),
    exp.Ceil: (_NUMBERS, "number", pl.Expr.ceil),
    exp.DPipe: (_TEXTS, "text", operator.add),
    exp.Lower: (_TEXTS, "text", lambda text: text.str.to_lowercase()),
    exp.Upper: (_TEXTS, "text", lambda text: text.str.to_uppercase()),
    exp.Trim: (_TEXTS, "text", lambda text: text.str.strip_chars()),
    exp.Length: (_TEXTS, "number", lambda text: text.str.len_chars().cast(pl.Int64)),
    exp.StartsWith: (_TEXTS, "answer", lambda text, start: text.str.starts_with(start)),
    exp.EndsWith: (_TEXTS, "answer", lambda text, end: text.str.ends_with(end)),
    exp.Contains: (_TEXTS, "answer", lambda text, part: text.str.contains(part, literal=True)),
    exp.Replace: ({**_TEXTS, "replacement": "text"}, "text", _replace),
    exp.Left: ({"this": "text", "expression": "whole"}, "text", lambda t, n: t.str.head(n)),
    exp.Right: ({"this": "text", "expression": "whole"}, "text", _right),
    exp.Substring: ({"this": "text", "start": "whole", "length": "whole"}, "text", _substring),
    exp.Year: ({"this": "time"}, "number", lambda time: time.dt.year()),
    exp.Month: ({"this": "time"}, "number", lambda time: time.dt.month()),
    exp.Day: ({"this": "time"}, "number", lambda time: time.dt.day()),
}


def compile_sql(sql: str, operands: Operands) -> Operand:
    try:
        return _Compiler(operands).value(parse(sql))
    except ContractError as error:
        raise ContractError(f"In the SQL {quoted(sql, 200)}: {error}") from None


def _refusal(node: exp.Expr, way_out: str) -> ContractError:
    return ContractError(f"{inert(node.sql('duckdb'))} cannot be used. {way_out}")


class _Compiler:
    def __init__(self, operands: Operands) -> None:
        self.operands = operands

    def value(self, node: exp.Expr) -> Operand:
        match node:
            case exp.Paren():
                return self.value(node.this)
            case exp.Column():
                return self.operands.column(column_name(node))
            case exp.Literal() if node.is_string:
                return Operand(pl.lit(node.name), "text", node.name, literal=node.name)
            case exp.Literal() | exp.Neg(this=exp.Literal()) if node.is_number:
                return Operand(pl.lit(_constant(node)), "number", node.sql())
        expr, kind = self._computed(node)
        if kind == "number" and self.operands.dtype(expr).is_float():
            expr = expr.fill_nan(None)
        return Operand(~expr if node.args.get("negate") else expr, kind, node.sql("duckdb"))

    def read(self, node: exp.Expr, how: Any) -> pl.Expr:
        if how not in ("float", "whole"):
            return self.operands.as_kind(self.value(node), how)
        # Arithmetic is in floats, since small integer types would wrap round in silence.
        number = self.operands.number(self.value(node)).cast(pl.Float64)
        return number if how == "float" else number.clip(-1e9, 1e9).cast(pl.Int64)

    def _compared(self, how: Any, left: exp.Expr, right: exp.Expr) -> pl.Expr:
        return self.operands.compare(how, self.value(left), self.value(right))

    def _is_null(self, node: exp.Expr) -> pl.Expr:
        return self.operands.filled(self.value(node)).expr.is_null()

    def _computed(self, node: exp.Expr) -> tuple[pl.Expr, Kind]:
        if (test := self._test(node)) is not None:
            return test, "answer"
        match node:
            case exp.Null():
                return pl.lit(None), "null"
            case exp.Add(expression=exp.Interval()) | exp.Sub(expression=exp.Interval()):
                return self.read(node.this, "time").dt.offset_by(_offset(node)), "time"
            case exp.Case() | exp.If():
                return self._case(node)
            case exp.Coalesce():
                given = map(self.value, [node.this, *node.expressions])
                options, kind = self._alike(list(map(self.operands.filled, given)))
                return pl.coalesce(options), kind
            case exp.Nullif():
                same, value = (
                    self._compared(operator.eq, node.this, node.expression),
                    self.value(node.this),
                )
                return pl.when(~same.fill_null(False)).then(value.expr), value.kind
            case exp.Greatest() | exp.Least():
                pick = pl.max_horizontal if isinstance(node, exp.Greatest) else pl.min_horizontal
                return pick(self.read(n, "float") for n in [node.this, *node.expressions]), "number"
            case exp.Concat():
                texts = [self.read(part, "text") for part in node.expressions]
                return pl.concat_str(texts, ignore_nulls=True), "text"
            case exp.Round():
                places = node.args.get("decimals") or exp.Literal.number(0)
                if not (isinstance(places, exp.Literal) and re.fullmatch("1?[0-9]", places.name)):
                    raise _refusal(node, "Give the places as a whole number from 0 to 19.")
                return self.read(node.this, "float").round(
                    int(places.name), "half_away_from_zero"
                ), "number"
            case exp.Cast():
                return self._cast(node)
            case exp.Extract() if node.name.lower() in ("year", "month", "day"):
                return getattr(self.read(node.expression, "time").dt, node.name.lower())(), "number"
            case exp.DateDiff():
                return self._date_diff(node), "number"
        if type(node) not in _FUNCTIONS:
            raise _refusal(node, "docs/contract.md lists what a condition may hold.")
        reads, kind, function = _FUNCTIONS[type(node)]
        arguments = [self.read(node.args[a], how) for a, how in reads.items() if node.args.get(a)]
        return function(*arguments), kind

    def _test(self, node: exp.Expr) -> pl.Expr | None:
        if type(node) in _COMPARISONS:
            return self._compared(_COMPARISONS[type(node)], node.this, node.expression)
        match node:
            case exp.Boolean():
                return pl.lit(bool(node.this))
            case exp.Is(expression=exp.Null()):
                return self._is_null(node.this)
            case exp.Is(expression=exp.Boolean()):
                return self.read(node.this, "answer").eq_missing(bool(node.expression.this))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                both_null = self._is_null(node.this) & self._is_null(node.expression)
                same = self._compared(operator.eq, node.this, node.expression).fill_null(both_null)
                return same if isinstance(node, exp.NullSafeEQ) else ~same
            case exp.Between():
                above = self._compared(operator.ge, node.this, node.args["low"])
                return above & self._compared(operator.le, node.this, node.args["high"])
            case exp.In() if node.expressions:
                return self._in(node)
            case exp.Like() | exp.ILike():
                return self.read(node.this, "text").str.contains(_like_pattern(node))
        return None

    def _in(self, node: exp.In) -> pl.Expr:
        value, options = self.value(node.this), list(map(self.value, node.expressions))
        if value.kind == "text" and all(option.is_number for option in node.expressions):
            numbers = [float(_constant(option)) for option in node.expressions]
            return self.operands.number(value).is_in(numbers)
        return pl.any_horizontal(self.operands.compare(operator.eq, value, o) for o in options)

    def _alike(self, values: list[Operand]) -> tuple[list[pl.Expr], Kind]:
        """The results of branches in one kind. Text can hold any other, and be read back."""
        kinds = {value.kind for value in values} - {"null"}
        kind: Kind = "time" if "time" in kinds else kinds.pop() if len(kinds) == 1 else "text"
        return [self.operands.as_kind(value, kind) for value in values], kind

    def _case(self, node: exp.Case | exp.If) -> tuple[pl.Expr, Kind]:
        branches = node.args["ifs"] if isinstance(node, exp.Case) else [node]
        subject = node.this if isinstance(node, exp.Case) else None
        tests = [
            self._compared(operator.eq, subject, b.this) if subject else self.read(b.this, "answer")
            for b in branches
        ]
        last = node.args.get("default") or node.args.get("false") or exp.Null()
        results, kind = self._alike(
            [self.value(n) for n in [*(b.args["true"] for b in branches), last]]
        )
        chain = reduce(
            lambda rest, pair: pl.when(pair[0]).then(pair[1]).otherwise(rest),
            reversed(list(zip(tests, results, strict=False))),
            results[-1],
        )
        return chain, kind

    def _cast(self, node: exp.Cast) -> tuple[pl.Expr, Kind]:
        to = node.to
        if to.is_type("boolean"):
            return self.read(node.this, "answer"), "answer"
        if to.is_type(*exp.DataType.INTEGER_TYPES):
            return self.read(node.this, "float").round(0, "half_away_from_zero"), "number"
        if to.is_type("float", "double"):
            return self.read(node.this, "float"), "number"
        if to.is_type(*exp.DataType.TEXT_TYPES):
            return self.read(node.this, "text"), "text"
        if to.is_type("date"):
            return self.read(node.this, "time").dt.truncate("1d"), "time"
        if to.is_type("timestamp", "timestampntz", "datetime"):
            return self.read(node.this, "time"), "time"
        raise _refusal(node, "Cast to boolean, integer, double, text, date or timestamp.")

    def _date_diff(self, node: exp.DateDiff) -> pl.Expr:
        """How many of the unit's boundaries lie between two times."""
        unit = node.text("unit").lower().removesuffix("s")

        def ordinal(time: pl.Expr) -> pl.Expr:
            if unit in _SECONDS:
                return time.dt.epoch("s") // _SECONDS[unit]
            if unit not in ("month", "year"):
                raise _refusal(node, "Its unit must be second, minute, hour, day, month or year.")
            year = time.dt.year().cast(pl.Int64)
            return year if unit == "year" else year * 12 + time.dt.month()

        return ordinal(self.read(node.this, "time")) - ordinal(self.read(node.expression, "time"))


def _constant(node: exp.Expr) -> int | float:
    text = node.sql().replace("_", "")
    try:
        return int(text) if re.fullmatch("-?[0-9]{1,18}", text) else float(text)
    except ValueError:
        raise _refusal(node, "Write the number in plain digits.") from None


def _offset(node: exp.Expr) -> str:
    amount, unit = node.expression.name, node.expression.text("unit").lower().removesuffix("s")
    if not re.fullmatch("[0-9]{1,5}", amount) or unit not in (*_INTERVALS, "year"):
        raise _refusal(node.expression, "Write it as `interval 30 day` is.")
    return f"{'-' if isinstance(node, exp.Sub) else ''}{amount}{_INTERVALS.get(unit, 'y')}"


def _like_pattern(node: exp.Expr) -> str:
    if not node.expression.is_string:
        raise _refusal(node, "Give the pattern in 'single quotes'.")
    wild = {"%": ".*", "_": "."}
    body = "".join(wild.get(char) or pl.escape_regex(char) for char in node.expression.name)
    return f"(?s{'i' if isinstance(node, exp.ILike) else ''})^{body}$"
