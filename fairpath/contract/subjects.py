"""What a check is about, and the mistakes that span the keys which look inside a stage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fairpath.contract.checks import Check
from fairpath.contract.mistakes import Mistake
from fairpath.contract.stages import Stage
from fairpath.matching import match_key, name_key
from fairpath.names import APPEALS, EACH, END_TO_END, INSIDE_METRICS, NEEDS_LABELS
from fairpath.wording import quoted, suggestion

if TYPE_CHECKING:
    from fairpath.contract.model import Contract


def _stage_keys(check: Check) -> list[str]:
    """What a stage needs for this check to cover it."""
    keys = [INSIDE_METRICS[check.metric], *(["referral"] if check.referral else [])]
    return [key for key in keys if key in Stage.model_fields]


def places_checked(check: Check, stages: Sequence[Stage]) -> list[int]:
    """For a metric inside a stage: the stages that have it, or else the one that is named."""
    return [
        place
        for place, stage in enumerate(stages)
        if all(getattr(stage, key) is not None for key in _stage_keys(check))
        and name_key(check.stage) in (EACH, END_TO_END, name_key(stage.name))
    ]


def inside_mistakes(contract: Contract, stages: Sequence[Stage]) -> Iterator[Mistake]:
    names, measures = [stage.name for stage in stages], list[str]()
    for place, measure in enumerate(contract.measures):
        if match_key(measure.name) in map(match_key, measures):
            yield Mistake(("measures", place), "repeats another's name. Give each its own.")
        measures.append(measure.name)
        if measure.after and name_key(measure.after) not in map(name_key, [*names, END_TO_END]):
            problem = f"names {quoted(measure.after)}, not a stage."
            yield Mistake(
                ("measures", place, "after"), f"{problem} {suggestion(measure.after, names)}"
            )
    if contract.appeals and APPEALS in map(name_key, names):
        yield Mistake((APPEALS,), "shares its name with a stage. Rename the stage.")
    yield from _shown_columns(contract, stages)
    dated = contract.period or contract.events
    if contract.quality.max_age_days is not None and not dated:
        yield Mistake(("quality", "max_age_days"), "needs dates. Add `period: {column: COLUMN}`.")
    for place, check in enumerate(contract.checks):
        if fault := _check_problem(contract, stages, check):
            yield Mistake(("checks", place, fault[0]), fault[1])


def _shown_columns(contract: Contract, stages: Sequence[Stage]) -> Iterator[Mistake]:
    """Their values name rows of the tables."""
    shown: list[tuple[tuple[str | int, ...], str | None]] = [
        ((key, place), column)
        for key in ("explore", "versions")
        for place, column in enumerate(getattr(contract, key))
    ]
    for place, stage in enumerate(stages):
        shown += [(("stages", place, key), getattr(stage, key)) for key in ("reason", "referral")]
    ids = set(map(name_key, contract.case_id)) if len(contract.case_id) == 1 else set()
    for at, column in shown:
        if column and name_key(column) in ids:
            yield Mistake(at, "is the case id, which may not be shown. Remove it.")
    for key in ("explore", "versions"):
        columns = list(map(name_key, getattr(contract, key)))
        if len(set(columns)) < len(columns):
            yield Mistake((key,), "names a column twice. Keep one.")


def _check_problem(
    contract: Contract, stages: Sequence[Stage], check: Check
) -> tuple[str, str] | None:
    if check.is_dated and not contract.period:
        asking = "period" if check.period else "max_drop"
        return asking, "needs dates. Add `period: {column: COLUMN}` to the contract."
    key = INSIDE_METRICS.get(check.metric)
    if key is None:
        return None
    if check.metric in NEEDS_LABELS and (not contract.label or contract.label.weight):
        return "metric", "needs a label, and one without `weight`. Add `label: COLUMN`."
    if key in ("measures", APPEALS, "explore") and not getattr(contract, key):
        return "metric", f"needs `{key}` in the contract. Add it."
    if key in ("measures", APPEALS) and name_key(check.stage) != END_TO_END:
        return "stage", f"is not for a check on {check.metric}. Remove it."
    if key == "measures":
        names = [measure.name for measure in contract.measures]
        if match_key(asked := check.measure or "") not in map(match_key, names):
            return "measure", f"names {quoted(asked)}, not a measure. {suggestion(asked, names)}"
    elif key != APPEALS and not places_checked(check, stages):
        needed = " and ".join(f"`{each}`" for each in _stage_keys(check))
        if not needed:
            return None  # The stage's name is unknown, which is told elsewhere.
        return "metric", f"needs {needed} on the stage that is checked. Add it there."
    return None
