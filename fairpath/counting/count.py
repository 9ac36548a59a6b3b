"""Counts a log, and scans it again in the rare case that the first scan shows a need to."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from fairpath import limits
from fairpath.counting.expressions import narrow
from fairpath.counting.guard import TooManyCells, TooManyValues
from fairpath.counting.keys import Key, Plan, attribute_key
from fairpath.counting.local import Progress, count_locally
from fairpath.counting.spellings import Spellings
from fairpath.counting.tables import Table, open_tables
from fairpath.counting.tally import Facts, Tally, merged
from fairpath.errors import FairpathError, InputError
from fairpath.matching import name_key
from fairpath.sources import open_log
from fairpath.wording import quoted

Counter = Callable[[Spellings, frozenset[Key]], pl.DataFrame]


def count(log: Any, plan: Plan, progress: Progress | None = None) -> Tally:
    tables = open_tables(log, plan, open_log)
    try:
        cells, facts = _settled(
            lambda spellings, narrowed: count_locally(tables, plan, spellings, narrowed, progress),
            plan,
            tables,
        )
    except FairpathError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        for table in tables:
            if blamed := table.source.blame(error):
                raise blamed from None
        raise
    facts.add("rows_declared", n=tables[0].source.rows)
    inputs = [item for table in tables for item in table.source.inputs()]
    if inputs and inputs[0].rows is None and len(tables[0].source.inputs()) == 1:
        inputs[0] = replace(inputs[0], rows=facts.total("rows_read"))
    notes = tuple(note for table in tables for note in table.source.notes())
    return Tally(cells, facts, tuple(inputs), notes)


def _settled(counter: Counter, plan: Plan, tables: list[Table]) -> tuple[pl.DataFrame, Facts]:
    """Counts until no column proves to have too many values, or to be spelt another way."""
    joined = {
        name_key(column): (table.format, table.source.decimal)
        for table in tables
        for column in (table.lookup.columns if table.lookup else ())
    }
    spellings = Spellings(Facts(), {}, tables[0].format, tables[0].source.decimal, joined)
    can_narrow = {k for k in plan.keys if k.kind in ("value", "stray")}
    narrowed: frozenset[Key] = frozenset()
    while True:
        spellings = replace(spellings, facts=Facts())
        try:
            cells = within_limits(counter(spellings, narrowed), plan)
        except TooManyValues as many:
            if stuck := [key for key in many.keys if key not in can_narrow - narrowed]:
                raise too_many_values(stuck[0], plan) from None
            narrowed |= set(many.keys)
        except TooManyCells:
            if narrowed == can_narrow:
                raise too_many_cells() from None
            narrowed = frozenset(can_narrow)
        else:
            if not (corrections := spellings.corrections()):
                return cells, spellings.facts
            spellings = replace(spellings, settled={**spellings.settled, **corrections})


def within_limits(cells: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Applies the limits exactly, so that no result depends on what the scan's samples saw."""
    for key in plan.keys:
        if key.name in cells and cells[key.name].drop_nulls().n_unique() > limits.DISTINCT_VALUES:
            if key.kind == "group":
                raise too_many_values(key, plan)
            fewer = narrow(pl.col(key.name), pl.String(), plan.known_values(key))
            cells = merged(cells.with_columns(fewer.alias(key.name)))
    if cells.height > limits.CELLS:
        raise TooManyCells
    return cells


def too_many_values(key: Key, plan: Plan) -> InputError:
    names = (name for name, a in plan.attributes.items() if attribute_key(name, a) == key)
    return InputError(
        f"{quoted(next(names, plan.spelling(key.source)))} has more than the limit of "
        f"{limits.DISTINCT_VALUES:,} distinct values, so it cannot be a group. If it is a number, "
        "give it `bins`; if it is an id, leave it out; else make it coarser with `sql`."
    )


def too_many_cells() -> InputError:
    return InputError(
        f"The attributes, label and stages give more than the limit of {limits.CELLS:,} "
        "combinations. Audit fewer attributes at once, or make them coarser with `bins` or `sql`."
    )
