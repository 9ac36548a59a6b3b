"""Checks on what the contract assumes about cases with no label."""

from collections.abc import Iterator

import polars as pl

from fairpath.contract.model import groupings
from fairpath.counting.tally import CASES
from fairpath.paths.trace import LABEL, PART, UNLABELLED, WEIGHT, Paths, exit_place, group_name
from fairpath.quality.findings import Finding
from fairpath.quality.unevenness import uneven
from fairpath.wording import listing, quoted

#: Weights may add up to this much more or less than the cases, as a share, without a warning.
_WEIGHT_SLACK = 0.1
_LABELLED = pl.col(LABEL) != UNLABELLED


def label_findings(paths: Paths) -> Iterator[Finding]:
    label = paths.plan.contract.label
    if label is None or not (label.missing or label.weight):
        return
    yield _blind(paths, label.column)
    if label.weight:
        yield from _weights(paths, label.weight)
    else:
        yield _random(paths, label.column)


def _by_exit(paths: Paths, *keys: str) -> pl.DataFrame:
    return paths.cells.group_by(*keys, exit=exit_place(len(paths.plan.steps))).agg(
        x=pl.col(CASES).filter(_LABELLED).sum(), n=pl.col(CASES).sum()
    )


def _blind(paths: Paths, column: str) -> Finding:
    exits: set[int] = set()
    for grouping in groupings(paths.plan.contract):
        exits.update(_by_exit(paths, PART, *map(group_name, grouping)).filter(x=0)["exit"])
    places = [*(f"left at {quoted(step.stage.name)}" for step in paths.plan.steps), "were selected"]
    where = listing((places[at] for at in sorted(exits)), last="or")
    return Finding(
        "labels_reach_every_exit",
        column,
        None,
        lambda _: (
            f"In some groups, none of the cases that {where} "
            "has a label. Nothing stands for them, so they keep their worst-case bounds. "
            "`fairpath sample` draws some of each to label."
        ),
        "Wherever a group's cases left, some have a label.",
        statistic=float(bool(exits)),
        warn_over=0,
    )


def _random(paths: Paths, column: str) -> Finding:
    exits = _by_exit(paths).filter(pl.col("x") > 0)
    return Finding(
        "labels_missing_at_random",
        column,
        None,
        lambda _: (
            "The contract declares labels missing at random, but the share that is labelled "
            "differs by where cases left, so label metrics are biased. Use `weight` in `label`."
        ),
        "The contract declares labels missing at random; label metrics rest on that assumption.",
        statistic=float(any(uneven([exits]))),
        warn_over=0,
    )


def _weights(paths: Paths, column: str) -> Iterator[Finding]:
    weighted = paths.details[WEIGHT]
    yield Finding(
        "weights_valid",
        column,
        paths.cases(_LABELLED) - int(weighted[CASES].sum()),
        lambda n: (
            f"{quoted(column)} is not a positive number for {n} with a label. Give 1 to a "
            "case that stands for itself alone, or check `weight` in `label`."
        ),
        "Every labelled case has a weight.",
        at_most=0,
    )
    stood_for = weighted.group_by(exit=exit_place(len(paths.plan.steps))).agg(
        total=(pl.col(WEIGHT) * pl.col(CASES)).sum()
    )
    both = _by_exit(paths).join(stood_for, on="exit")
    # Weights that vary by chance, as when each case is drawn by its own coin, get more room.
    slack = pl.max_horizontal(
        _WEIGHT_SLACK, 3 * ((1 - pl.col("x") / pl.col("n")) / pl.col("x")).sqrt()
    )
    off = both.filter((pl.col("total") / pl.col("n") - 1).abs() > slack)
    yield Finding(
        "weights_add_up",
        column,
        None,
        lambda _: (
            f"Where cases left, the weights in {quoted(column)} do not add up to their "
            "number. Each must say how many cases a labelled one stands for, itself included."
        ),
        "Label metrics rest on a weighted sample, whose weights add up to the cases.",
        statistic=float(off.height > 0),
        warn_over=0,
    )
