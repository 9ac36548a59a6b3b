"""Checks on the columns that look inside a stage."""

from collections.abc import Iterator

import polars as pl

from fairpath.counting.events import state_name
from fairpath.counting.facets import PERIOD, UNREADABLE, Answer
from fairpath.counting.states import CODE
from fairpath.matching import match_key
from fairpath.paths.facets import rows_about
from fairpath.paths.groups import named_values
from fairpath.paths.trace import Paths, goes_on
from fairpath.quality.findings import Finding
from fairpath.quality.probed import Probed
from fairpath.wording import quoted


def inside_findings(paths: Paths) -> Iterator[Finding]:
    columns = [
        Probed(facet, probe, rows_about(paths, facet))
        for facet in paths.plan.facets
        if facet.kind not in (PERIOD, "version")
        for probe in facet.probes
    ]
    for column in columns:
        if column.probe.is_numeric:
            yield column.has_values(column.value.is_finite())
            yield _ranks(column) if column.facet.kind == "rank" else _numbers(column)
        elif column.probe.test:
            yield from _answers(column)
        else:
            yield column.has_values(column.value.is_not_null())
        if column.probe.role == "overturned":
            yield from _appeals(paths, column)
    label, kinds = paths.plan.contract.label, {column.facet.kind for column in columns}
    if label and label.weight and kinds & {"score", "rank", "review", "appeals"}:
        message = (
            "The labels are a weighted sample, so scores, ranks, overrides and appeals are given "
            "without them: no calibration, AUC or figure among the qualified."
        )
        yield Finding(
            "labels_inside", "label", None, lambda _: message, message, statistic=1, warn_over=0
        )
    for check in paths.plan.contract.checks:
        for role, wanted in (("reason", check.reason), ("referral", check.referral)):
            if wanted:
                yield _subject(check.name, wanted, [c for c in columns if c.probe.role == role])


def _ranks(column: Probed) -> Finding:
    return column.finding(
        "unexpected_values",
        (column.value < 1) | (column.value == UNREADABLE),
        "holds a value that is no rank. Ranks start at 1, and a case that was not retrieved has "
        "none. Correct the column.",
        "Every value is a rank.",
        stops=True,
    )


def _numbers(column: Probed) -> Finding:
    what = (
        "a time that cannot be read, or an end before its start"
        if column.probe.kind == "span"
        else "a value that is no finite number"
    )
    kept = "unscored" if column.facet.kind == "score" else "`missing`"
    return column.finding(
        "values_readable",
        column.value == UNREADABLE,
        f"gives some cases {what}. They count as {kept}. Correct them, or give `format`.",
        "Every value can be read.",
    )


def _answers(column: Probed) -> Iterator[Finding]:
    value, role = column.value, column.probe.role
    yield column.finding(
        "unexpected_values",
        value == Answer.UNREADABLE.value,
        f"holds a value that its test cannot read. Give `{role}` a test that lists what means "
        "yes, as in {column: c, is: [approve]}.",
        "Every value is explained.",
        stops=True,
    )
    yield column.finding(
        "answer_occurs",
        ~(value == Answer.YES.value).any(),
        f"never says yes to `{role}`. Check its test against the log's spelling.",
        f"`{role}` holds for some cases.",
    )
    if role == "recommendation":
        yield column.finding(
            "recommendation_present",
            value == Answer.EMPTY.value,
            "is empty for some decided cases, which the override metrics leave out.",
            "Every decided case has a recommendation.",
        )


def _appeals(paths: Paths, column: Probed) -> Iterator[Finding]:
    filed, won = (pl.col(probe.name) == Answer.YES.value for probe in column.facet.probes)
    places = range(len(paths.plan.steps))
    left = [pl.col(state_name(p)).is_in([CODE["failed"], CODE["withdrawn"]]) for p in places]
    burden = paths.plan.contract.selection_is == "burden"
    adverse = goes_on(places[-1]) if burden else pl.any_horizontal(left).fill_null(False)
    yield column.finding(
        "appeal_filed",
        won & ~filed & adverse,
        "is true for cases with no appeal filed. They count as appeals that were won.",
        "Only appeals are overturned.",
    )
    yield column.finding(
        "appeal_follows_decision",
        (won | filed) & ~adverse,
        "or `filed` is true for cases that had no adverse decision, and those are left out. "
        "The stages must show each decision as it was before any appeal.",
        "Only adverse decisions are appealed.",
    )


def _subject(check: str, wanted: str, columns: list[Probed]) -> Finding:
    seen = {match_key(name) for c in columns for name in named_values(c.rows, c.probe)[0]}
    return Finding(
        "listed_values_occur",
        check,
        None,
        lambda _: (
            f"The check {quoted(check)} is about {quoted(wanted)}, which no case has, so it has "
            "no rows. Check the spelling."
        ),
        "Every value that it lists occurs in the log.",
        statistic=float(match_key(wanted) not in seen),
        warn_over=0,
    )
