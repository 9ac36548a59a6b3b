"""What a reader should know of how two audits were compared."""

from collections.abc import Iterator

import polars as pl

from fairpath.analyses.definitions import GOING_ON
from fairpath.comparing.rows import AT_END, Rows
from fairpath.disclosure.published import Published
from fairpath.names import ALL
from fairpath.wording import counted, inert, listing, quoted


def _groups(gaps: pl.DataFrame, *chosen: pl.Expr) -> str:
    rows = gaps.filter(AT_END, "comparable", ~pl.col("crossed"), *chosen)
    return listing(map(quoted, rows["group_name"].unique(maintain_order=True)), 6)


def doubts(gaps: pl.DataFrame) -> Iterator[str]:
    """Why finding no regression would not be enough."""
    if not gaps["judged"].any():
        yield "No gap could be judged: the audits share too few groups with enough cases shown."
    # A rate that falls to a few cases is masked, and must not pass for that very reason.
    if names := _groups(gaps, pl.col("metric") == GOING_ON[ALL], pl.col("lost_sight")):
        yield (
            f"The new audit masks the gap in selection_rate of {names}, which the old shows, so a "
            "regression could be hidden. Compare unmasked audits to settle it."
        )


def _window(audit: Published) -> str:
    days = (f"{end} {day}" for end in ("since", "until") if (day := audit.window.get(end)))
    return inert(" ".join(days))


def notes(both: Rows, rates: pl.DataFrame, gaps: pl.DataFrame) -> Iterator[str]:
    if names := _groups(gaps, ~pl.col("judged")):
        yield f"Not judged, being masked or too small: one or more end-to-end gaps of {names}."
    if any(rows.filter("unbounded", outcome="worse").height for rows in (rates, gaps)):
        yield "Where bounds are masked, open and unlabelled cases are taken as they were counted."
    if any(windows := (_window(both.old.audit), _window(both.new.audit))):
        yield "Old: {}. New: {}.".format(*(window or "the whole log" for window in windows))
    tests = counted(both.tests, "test" if both.pairs is None else "paired test")
    tolerance = f", with a tolerance of {both.tolerance:g}" if both.tolerance else ""
    if both.tests:
        yield f"Outcomes are corrected for {tests}{tolerance}. The intervals are not."
