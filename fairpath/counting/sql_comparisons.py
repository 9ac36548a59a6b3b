"""Compares two values in the kind that both suggest, so that a text file acts as a typed one."""

import operator
import re
from collections.abc import Callable, Sequence

import polars as pl

from fairpath.counting.operands import NUMBER, Operand, Operands, Reading, date_in
from fairpath.counting.spellings import TRUTHS
from fairpath.matching import NO, YES, match_key
from fairpath.values.arithmetic import EXACT_UNDER
from fairpath.values.numbers import parse_numbers

Comparison = Callable[[pl.Expr, pl.Expr], pl.Expr]

_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9].*)?")
_TRAILING_ZEROS = r"^(-?(?:0|[1-9][0-9]*))(?:\.0+|(\.[0-9]*[1-9])0+)$"


def is_date(literal: str | None, ordered: bool = True) -> bool:
    """Whether a quoted constant means a date. Unless order matters, `1.2.26` may be a code."""
    if literal is None or NUMBER.fullmatch(literal):
        return False
    if not ordered and not re.search(r"(^|\W|[a-zA-Z]{3})[12][0-9]{3}(\W|$)", literal):
        return bool(_ISO_DATE.fullmatch(literal))
    time, sure = date_in(literal)
    return bool(_ISO_DATE.fullmatch(literal)) or sure or (ordered and time is not None)


def _is_answer(literal: str) -> bool:
    return match_key(literal) in YES | NO


def compare(operands: Operands, how: Comparison, left: Operand, right: Operand) -> pl.Expr:
    kinds, ordered = {left.kind, right.kind}, how not in (operator.eq, operator.ne)
    literal = left.literal if left.literal is not None else right.literal

    def within(reading: Reading) -> pl.Expr:
        return how(operands.read(left, reading), operands.read(right, reading))

    if "null" in kinds:
        return pl.lit(None, pl.Boolean)
    if literal == "":
        return how(*(operands.text(operands.filled(v)).fill_null("") for v in (left, right)))
    if "time" in kinds or is_date(literal, ordered):
        return within("time")
    if "answer" in kinds and "number" not in kinds and (literal is None or _is_answer(literal)):
        return within("answer")
    if literal is None and kinds == {"text"}:
        return _columns(operands, how, operands.filled(left), operands.filled(right))
    if literal is None or (kinds != {"text"} and (ordered or NUMBER.fullmatch(literal))):
        return _numbers(operands, how, left, right)
    if ordered and parse_numbers(pl.Series([literal]), ".").count():
        return _numbers(operands, how, left, right)
    if ordered or kinds != {"text"}:
        return within("text")
    value = right if left.literal is not None else left
    same = _is_among(operands, value, [literal])
    return same if how is operator.eq else ~same


def is_in(operands: Operands, value: Operand, options: Sequence[Operand]) -> pl.Expr:
    """As `=` with each option in turn, but a long list of constants is one look-up."""
    numbers, texts, tests = [], [], []
    for option in options:
        if value.kind in ("text", "number") and _is_small(option):
            numbers.append(option.constant)
        elif value.kind == "text" and option.literal and not is_date(option.literal, False):
            texts.append(option.literal)
        else:
            tests.append(compare(operands, operator.eq, value, option))
    if numbers:
        listed = pl.Series(numbers, dtype=pl.Float64, strict=False)
        tests.append(operands.real(value).is_in(listed.implode()))
    if texts:
        tests.append(_is_among(operands, value, texts))
    return pl.any_horizontal(tests)


def _is_among(operands: Operands, text: Operand, literals: list[str]) -> pl.Expr:
    listed, written = pl.Series(literals, dtype=pl.String), text.expr
    if all(NUMBER.fullmatch(literal) or _is_answer(literal) for literal in literals):
        written = operands.filled(text).expr
    if any(map(NUMBER.fullmatch, literals)):
        # `1.0` is `1` and `1.50` is `1.5`, but `01` is not `1`.
        listed = listed.str.replace(_TRAILING_ZEROS, "${1}${2}")
        written = written.str.replace(_TRAILING_ZEROS, "${1}${2}")
    # A Boolean that was saved as text equals 'yes' or 'true', as it did when it was typed.
    answers = {match_key(literal) in YES for literal in literals if _is_answer(literal)}
    saved = pl.Series([word for word in TRUTHS if TRUTHS[word] in answers], dtype=pl.String)
    return written.is_in(pl.concat([listed, saved]).implode())


def _is_small(value: Operand) -> bool:
    return value.constant is not None and abs(value.constant) < EXACT_UNDER


def _whole(operands: Operands, value: Operand) -> pl.Expr | None:
    """The exact value where it is a whole number, if it is of a type that can hold long ones."""
    if value.kind == "text" or (value.kind == "number" and operands.dtype(value.expr).is_integer()):
        return value.expr.cast(pl.Int128, strict=False)
    return None


def _numbers(
    operands: Operands, how: Comparison, left: Operand, right: Operand, reading: Reading = "real"
) -> pl.Expr:
    small = _is_small(left) or _is_small(right)
    if small and left.kind == right.kind == "number":
        # Polars gives a constant the column's type, which is right for Float32 and is fast.
        return how(left.expr, right.expr)
    floats = how(operands.read(left, reading), operands.read(right, reading))
    if small or (a := _whole(operands, left)) is None or (b := _whole(operands, right)) is None:
        return floats
    # Ids of more than 15 digits are not told apart as floats.
    return pl.coalesce(how(a, b), floats)


def _columns(operands: Operands, how: Comparison, left: Operand, right: Operand) -> pl.Expr:
    """Two texts: as numbers where both are numbers, as times where both are times, else as text."""

    def either(pattern: str) -> pl.Expr:
        return left.expr.str.contains(pattern) | right.expr.str.contains(pattern)

    numbers = _numbers(operands, how, left, right, "number")
    times, texts = how(operands.time(left), operands.time(right)), how(left.expr, right.expr)
    if how in (operator.eq, operator.ne):
        is_code = either("^0[0-9]|[0-9][eE][0-9]")
        return pl.coalesce(pl.when(~is_code).then(numbers), times, texts)
    # A number or a date has no order against a word such as `Exempt`.
    return pl.coalesce(numbers, times, pl.when(~either(r"^\W*[0-9]")).then(texts))
