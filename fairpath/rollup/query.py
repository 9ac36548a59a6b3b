"""Runs the roll-up in DuckDB."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fairpath import limits
from fairpath.contract.model import Grouping, groupings
from fairpath.counting.events import attempts_name, state_name, tries_name
from fairpath.counting.tally import CASES
from fairpath.database import connect
from fairpath.errors import InputError
from fairpath.paths.trace import LABEL, Paths, group_name
from fairpath.rollup.counts import Counts, Slots
from fairpath.rollup.groups import ROLLED_UP, Groups, Ints
from fairpath.shipped import shipped


def slots_of(paths: Paths) -> Slots:
    plan = paths.plan
    names = tuple(step.stage.name for step in plan.steps)
    return Slots(names, plan.label is not None, plan.contract.events is not None)


def visits(paths: Paths) -> pl.DataFrame:
    """A row for each combination of attributes and slot."""
    slots, attributes = slots_of(paths), list(map(group_name, range(len(paths.attributes))))
    zero = pl.lit(0, pl.Int64)
    return pl.concat(
        paths.cells.drop_nulls(state_name(place))
        .with_columns(
            label=pl.col(LABEL) if slots.labelled else zero,
            stage=place,
            state=state_name(place),
            tries=pl.col(tries_name(place)) if slots.events else zero,
            attempts=pl.col(attempts_name(place)) if slots.events else zero,
        )
        .group_by(*attributes, "label", "stage", "state", "tries")
        .agg(pl.col("attempts").sum(), cases=pl.col(CASES).sum())
        for place in range(slots.end)
    )


def slot_of(rows: pl.DataFrame, slots: Slots) -> Ints:
    places = [rows[name].to_numpy() for name in ("label", "stage", "state", "tries")]
    return np.asarray(np.ravel_multi_index(places, slots.shape), np.int64)


def _refuse_too_many(paths: Paths, sets: Sequence[Grouping]) -> None:
    attributes = paths.cells.select(map(group_name, range(len(paths.attributes)))).unique()
    rows = 0
    for grouping in sets[1:]:
        rows += attributes.n_unique(list(map(group_name, grouping))) * len(paths.plan.steps)
        if rows > limits.GROUP_STAGES:
            raise InputError(
                f"Groups times stages come to more than the limit of {limits.GROUP_STAGES:,}. "
                "List only the `intersections` that you need, or `merge` rare values."
            )


def roll_up(paths: Paths) -> Counts:
    sets, slots = groupings(paths.plan.contract), slots_of(paths)
    _refuse_too_many(paths, sets)
    attributes = list(map(group_name, range(len(paths.attributes))))
    query = (
        shipped("sql/stage_counts.sql")
        .read_text(encoding="utf-8")
        .format(
            attributes=", ".join(attributes),
            groupings=", ".join(f"({', '.join(map(group_name, grouping))})" for grouping in sets),
        )
    )
    with connect() as database:
        database.register("visits", visits(paths).to_arrow())
        rows = database.sql(query).pl()
    bits = pl.sum_horizontal(pl.col(a).is_not_null() * 2**n for n, a in enumerate(attributes))
    place = bits.replace_strict({sum(2**a for a in g): n for n, g in enumerate(sets)})
    rows = rows.with_columns(pl.col(attributes).fill_null(ROLLED_UP), grouping=place)
    keys = rows.select("grouping", *attributes).unique().sort(pl.all()).with_row_index("group")
    rows = rows.join(keys, on=["grouping", *attributes])
    group = rows["group"].to_numpy()
    cases = np.zeros((keys.height, slots.size), np.int64)
    cases[group, slot_of(rows, slots)] = rows["cases"].to_numpy()
    attempts = np.zeros((keys.height, slots.end), np.int64)
    np.add.at(attempts, (group, rows["stage"].to_numpy()), rows["attempts"].to_numpy())
    groups = Groups(
        paths.attributes,
        sets,
        keys.select(attributes).to_numpy().astype(np.int64),
        keys["grouping"].to_numpy(),
        cases.reshape(-1, *slots.shape)[:, :, 0].sum(axis=(1, 2, 3)),
    )
    return Counts(groups, slots, cases, attempts)
