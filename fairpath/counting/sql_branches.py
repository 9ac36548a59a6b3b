"""SQL that picks one of several values: case, coalesce, nullif, greatest and least."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from fairpath.counting.operands import NUMBER, Kind, Operand, Reading
from fairpath.counting.sql_comparisons import is_date
from fairpath.counting.sql_steps import Steps
from fairpath.values.times import TIME

#: A test, and the value that is picked if it is the first to hold.
Branch = tuple[pl.Expr, Operand]

_READINGS: dict[Kind, Reading] = {"number": "real", "answer": "answer", "time": "time"}
#: Polars recurses once for each branch of a chain.
_CHAIN = 20


def picked(steps: Steps, branches: Sequence[Branch], name: str) -> Operand:
    """Values of mixed kinds give text, which keeps each one's own reading as a number or time."""
    operands, values = steps.operands, [value for _, value in branches]
    tests = [steps.named(test) for test, _ in branches]

    def chain(results: list[pl.Expr]) -> pl.Expr:
        rest = pl.lit(None)
        for place, (test, result) in enumerate(zip(tests[::-1], results[::-1], strict=True), 1):
            rest = pl.when(test).then(result).otherwise(rest)
            rest = rest if place % _CHAIN else steps.named(rest)
        return steps.named(rest)

    def reader(how: Reading) -> pl.Expr:
        return chain([_read_if_possible(steps, value, how) for value in values])

    kinds = {value.kind for value in values} - {"null"}
    if "time" in kinds and all(v.kind in ("time", "null") or is_date(v.literal) for v in values):
        kinds = {"time"}
    if kinds == {"number"} and all(_is_whole(steps, value) for value in values):
        return Operand(chain([value.expr.cast(pl.Int128) for value in values]), "number", name)
    if len(kinds) == 1 and (kind := kinds.pop()) in _READINGS:
        return Operand(chain([operands.read(v, _READINGS[kind]) for v in values]), kind, name)
    return Operand(chain(list(map(operands.text, values))), "text", name, reader=cache(reader))


def _is_whole(steps: Steps, value: Operand) -> bool:
    return value.kind == "null" or steps.operands.dtype(value.expr).is_integer()


def _read_if_possible(steps: Steps, value: Operand, how: Reading) -> pl.Expr:
    """One branch that is of another kind is null there, as an odd value in a column is."""
    operands, literal = steps.operands, value.literal
    if how == "time":
        can = value.kind in ("time", "text") if literal is None else is_date(literal)
        return operands.time(value) if can else pl.lit(None, TIME)
    if value.kind == "time" or (literal is not None and not NUMBER.fullmatch(literal)):
        return pl.lit(None, pl.Float64)
    return operands.read(value, how if value.kind == "text" else "real")


def extreme(
    steps: Steps, pick: Callable[[list[pl.Expr]], pl.Expr], values: list[Operand], name: str
) -> Operand:
    """The greatest or least value that is not null."""
    operands, kinds = steps.operands, {value.kind for value in values} - {"null"}
    values = list(map(operands.filled, values))
    if "time" in kinds or any(is_date(value.literal) for value in values):
        return Operand(pick(list(map(operands.time, values))), "time", name)
    if "number" in kinds:
        return Operand(pick(list(map(operands.real, values))), "number", name)
    if "answer" in kinds:
        return Operand(pick(list(map(operands.answer, values))), "answer", name)
    # Texts are ranked as numbers in a row that has any, else as times, else as text.
    values = [replace(value, expr=steps.named(value.expr)) for value in values]
    rankings = [
        [steps.named(_read_if_possible(steps, value, "number")) for value in values],
        [steps.named(_read_if_possible(steps, value, "time")) for value in values],
        list(map(operands.text, values)),
    ]
    bests = [steps.named(pick(ranking)) for ranking in rankings]
    tests = [
        pl.coalesce(
            pl.when(best.is_not_null()).then(own.eq_missing(best))
            for own, best in zip(readings, bests, strict=True)
        )
        for readings in zip(*rankings, strict=True)
    ]
    return picked(steps, list(zip(tests, values, strict=True)), name)


def as_written(steps: Steps, value: Operand, name: str) -> Operand:
    """A value cast to text, which can still be read back whatever the log's decimal mark."""
    if value.kind == "text":
        return value
    text = steps.operands.text(value)
    return Operand(text, "text", name, reader=lambda how: _read_if_possible(steps, value, how))
