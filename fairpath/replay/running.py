"""`replay`: from a model, inputs and variations to a verdict."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import polars as pl

from fairpath.replay import tables
from fairpath.replay.calling import Caller, Model, stages_of
from fairpath.replay.inputs import read_inputs
from fairpath.replay.judging import judged
from fairpath.replay.options import whole
from fairpath.replay.pairs import Varies, named, pairs_of
from fairpath.replay.result import Replay
from fairpath.replay.trial import Trial, run_trial
from fairpath.replay.verdicts import Rule, overall
from fairpath.wording import counted, percent


def replay(
    model: Model | Mapping[str, Model],
    inputs: Any,
    variations: Varies | Iterable[Varies] | Mapping[str, Varies],
    *,
    tolerance: float = 0.01,
    threshold: float | Mapping[str, float] | None = None,
    passed: Any = None,
    text: str | None = None,
    batch_size: int | None = None,
    confidence: float = 0.95,
    min_cases: int = 10,
    basis: Literal["interval", "point"] = "interval",
) -> Replay:
    """Measures how often a model's decision changes when only something irrelevant does.

    `model` is a function, or a dict of them in path order. It takes a text or a row as a dict or,
    with `batch_size`, a list or a frame of them. It returns a decision, a score that passes from
    `threshold`, or a tuple of (decision, score). `passed` lists the labels that pass. `text` names
    the column that variations of a text change. `tolerance` is the highest flip rate that meets.
    """
    rule = Rule.of(tolerance, confidence, min_cases, basis)
    size = None if batch_size is None else whole("batch_size", batch_size, 1)
    stages, varying, given = (
        stages_of(model, threshold, passed),
        named(variations),
        read_inputs(inputs),
    )
    trial = run_trial(Caller(stages, given, size), pairs_of(given, varying, text))

    pairs, changes, names = tables.pairs_table(trial), tables.score_changes(trial), list(varying)
    # Stages score on scales of their own, so only the last that scores is summed up.
    scored = next((s.name for s in reversed(stages) if s.name in changes["stage"]), None)
    last = changes.filter(pl.col("stage").eq_missing(scored))

    def with_changes(table: pl.DataFrame, by: list[str], source: pl.DataFrame) -> pl.DataFrame:
        means = tables.mean_changes(source, by, rule)
        return table.join(means, on=by, how="left", maintain_order="left")

    ways, has_labels = ["variation", "change"], trial.has_labels
    directions = tables.with_rates(tables.flip_counts(pairs, ways, has_labels), rule)
    counts = (
        pl.DataFrame({"variation": names})
        .join(
            tables.flip_counts(pairs, ways[:1], has_labels),
            on="variation",
            how="left",
            maintain_order="left",
        )
        .with_columns(pl.exclude("variation", *["lost", "gained"] * has_labels).fill_null(0))
        .select(
            "variation",
            (len(given.items) - pl.col("varied")).alias("left_alone"),
            pl.exclude("variation"),
        )
    )
    variation_rows = judged(tables.with_rates(counts, rule), trial, rule)
    repeated = [
        first.flips(runs[0]) for first, runs in zip(trial.originals, trial.repeats, strict=True)
    ]
    return Replay(
        verdict=overall(variation_rows["verdict"]),
        variations=with_changes(variation_rows, ways[:1], last),
        directions=with_changes(directions, ways, last),
        stages=with_changes(
            tables.stages_table(trial, names, pairs), ["variation", "stage"], changes
        ),
        pairs=pairs,
        errors=tables.errors_table(trial),
        _rule=rule,
        _inputs=len(given.items),
        _noise=(repeated.count(True), len(repeated) - repeated.count(None)),
        _score_stage=scored,
        _warnings=list(_warnings(trial)),
    )


def _warnings(trial: Trial) -> Iterator[str]:
    items = trial.caller.inputs.items
    if copies := len(items) - len(set(map(repr, items))):
        yield (
            f"{counted(copies, 'input repeats', 'inputs repeat')} an earlier one "
            f"({percent(copies / len(items))}). Unless real inputs repeat as often, the intervals "
            "are too narrow."
        )
    if {o.steps[-1].decision for o in trial.outcomes if not o.failure} == {True}:
        yield "Every run passed. Check `threshold`, and add borderline inputs."
    if trial.is_noisy:
        yield "The model gave one input different decisions. A breach must exceed the noise floor."
