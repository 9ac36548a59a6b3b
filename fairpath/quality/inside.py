"""Checks on the columns that look inside a stage, and on dates.

Their counts are statistics, which masked outputs never show: each may equal a hidden total.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime

import polars as pl

from fairpath.contract.inside import first_day, last_day
from fairpath.counting.events import state_name
from fairpath.counting.facets import BAD_DATE, PERIOD, UNREADABLE, Answer, Facet, Probe
from fairpath.counting.states import CODE
from fairpath.counting.tally import CASES
from fairpath.matching import match_key
from fairpath.paths.facets import rows_about
from fairpath.paths.groups import named_values
from fairpath.paths.trace import Paths, goes_on
from fairpath.quality.findings import Finding
from fairpath.wording import listing, quoted


@dataclass(frozen=True)
class _Column:
    facet: Facet
    probe: Probe
    rows: pl.DataFrame

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.probe.name)

    def finding(self, check: str, cases: pl.Expr, problem: str, fine: str, stops: bool) -> Finding:
        columns = listing(map(quoted, self.probe.columns))
        return Finding(
            check,
            self.facet.title,
            None,
            lambda _: f"For {self.facet.title}, {columns} {problem}",
            fine,
            statistic=float(self.rows.filter(cases)[CASES].sum()),
            at_most=0 if stops else None,
            warn_over=None if stops else 0,
        )


def inside_findings(paths: Paths) -> Iterator[Finding]:
    for facet in paths.plan.facets:
        for probe in facet.probes[: 1 if facet.kind == "version" else None]:
            yield from _KINDS[probe.kind](paths, _Column(facet, probe, rows_about(paths, facet)))
    contract = paths.plan.contract
    about_labels = any(
        facet.kind in ("score", "rank", "review", "appeals") for facet in paths.plan.facets
    )
    if contract.label and contract.label.weight and about_labels:
        message = (
            "The labels are a weighted sample, so scores, ranks, overrides and appeals are given "
            "without them: no calibration, AUC or figure among the qualified."
        )
        yield Finding("labels_inside", "label", None, lambda _: message, message, status="warning")
    if (most := contract.quality.max_age_days) is not None:
        yield _age(paths, most)
    yield from _subjects(paths)


def _has_values(column: _Column, given: pl.Expr) -> Finding:
    problem = "holds no value that can be used. Check the column, or remove that key."
    # A rule that turned no one away tonight, or a wait that no one has ended, is no fault.
    stops = column.facet.kind in ("score", "rank", PERIOD)
    return column.finding("has_values", ~given.any(), problem, "It has values.", stops)


def _numbers(_: Paths, column: _Column) -> Iterator[Finding]:
    value = column.value
    yield _has_values(column, value.is_finite())
    if column.facet.kind == "rank":
        problem = (
            "holds a value that is no rank. Ranks start at 1, and a case that was not retrieved "
            "has none. Correct the column."
        )
        odd = (value < 1) | (value == UNREADABLE)
        yield column.finding("unexpected_values", odd, problem, "Every value is a rank.", True)
        return
    what = (
        "a time that cannot be read, or an end before its start"
        if column.probe.kind == "span"
        else "a value that is no finite number"
    )
    kept = "unscored" if column.facet.kind == "score" else "`missing`"
    problem = f"gives some cases {what}. They count as {kept}. Correct them, or give `format`."
    yield column.finding(
        "values_readable", value == UNREADABLE, problem, "Every value can be read.", False
    )


def _answers(paths: Paths, column: _Column) -> Iterator[Finding]:
    value, role = column.value, column.probe.role
    problem = (
        f"holds a value that its test cannot read. Give `{role}` a test that lists what means "
        "yes, as in {column: c, is: [approve]}."
    )
    odd = value == Answer.UNREADABLE.value
    yield column.finding("unexpected_values", odd, problem, "Every value is explained.", True)
    yes = value == Answer.YES.value
    problem = f"never says yes to `{role}`. Check its test against the log's spelling."
    yield column.finding(
        "answer_occurs", ~yes.any(), problem, f"`{role}` holds for some cases.", False
    )
    if role == "recommendation":
        problem = "is empty for some decided cases, which the override metrics leave out."
        fine = "Every decided case has a recommendation."
        yield column.finding(
            "recommendation_present", value == Answer.EMPTY.value, problem, fine, False
        )
    if role == "overturned":
        filed = pl.col(column.facet.probes[0].name) == Answer.YES.value
        places = range(len(paths.plan.steps))
        states = [pl.col(state_name(p)).is_in([CODE["failed"], CODE["withdrawn"]]) for p in places]
        burden = paths.plan.contract.selection_is == "burden"
        may = goes_on(places[-1]) if burden else pl.any_horizontal(states).fill_null(False)
        problem = "is true for cases with no appeal filed. They count as appeals that were won."
        yield column.finding(
            "appeal_filed", yes & ~filed & may, problem, "Only appeals are overturned.", False
        )
        problem = (
            "or `filed` is true for cases that had no adverse decision, and those are left out. "
            "The stages must show each decision as it was before any appeal."
        )
        fine = "Only adverse decisions are appealed."
        yield column.finding("appeal_follows_decision", (yes | filed) & ~may, problem, fine, False)


def _texts(_: Paths, column: _Column) -> Iterator[Finding]:
    yield _has_values(column, column.value.is_not_null())
    if column.facet.kind == "version":
        names = named_values(column.rows, column.probe)[0]
        yield Finding(
            "one_version",
            column.probe.columns[0],
            None,
            lambda _: (
                f"This audit mixes versions of {quoted(column.probe.columns[0])}: "
                f"{listing(quoted(name, 40) for name in names)}. Its totals describe none of them "
                "alone. Keep one with `where` or --since, or list the column under `within`."
            ),
            "Every case has the same version.",
            statistic=float(len(names)),
            warn_over=1,
        )


def _periods(paths: Paths, column: _Column) -> Iterator[Finding]:
    value = column.value
    yield _has_values(column, value.is_not_null())
    problem = "holds something that is no date. Give its pattern, as in format: {dates: '%d%b%Y'}."
    yield column.finding(
        "dates_readable", value == BAD_DATE, problem, "Every date can be read.", True
    )
    problem = "is empty for some cases. They are in the totals, and in the period (unknown)."
    yield column.finding("dates_present", value.is_null(), problem, "Every case has a date.", False)
    names = set(column.rows[column.probe.name].drop_nulls()) - {BAD_DATE}
    period = paths.plan.contract.period
    if period and (span := period.baseline):
        start, end = first_day(span.from_), last_day(span.to)
        none = pl.lit(not any(start <= first_day(name) <= end for name in names))
        problem = (
            "has no period in `baseline`, so nothing can be held against it. Widen it, or --since."
        )
        yield column.finding("baseline_occurs", none, problem, "The baseline has cases.", False)


_KINDS = {
    "number": _numbers,
    "span": _numbers,
    "answer": _answers,
    "text": _texts,
    "period": _periods,
}


def _age(paths: Paths, most: int) -> Finding:
    """Dates in the future are left aside, so that one slip of the pen cannot hide a stale log."""
    today = datetime.now(UTC).date()
    now = min(paths.plan.window.until or today, today)
    ages = [
        (now - date.fromisoformat(day)).days
        for day in paths.tally.facts.values("dated")
        if len(day) == 10
    ]
    age = min((max(age, 0) for age in ages if age >= -1), default=None)
    found = (
        "The log has no date up to today"
        if age is None
        else f"The log's newest date is {age:,} days old"
    )
    return Finding(
        "export_is_fresh",
        paths.plan.dated_by or "",
        None,
        lambda _: f"{found}, and quality.max_age_days is {most:,}. Check the job that exports it.",
        "The log's newest date is recent enough.",
        statistic=float(most + 1 if age is None else age),
        at_most=most,
    )


def _subjects(paths: Paths) -> Iterator[Finding]:
    for check in paths.plan.contract.checks:
        if wanted := check.reason or check.referral:
            seen = {
                match_key(name)
                for facet in paths.plan.facets
                for probe in facet.probes
                if probe.role == ("reason" if check.reason else "referral")
                for name in named_values(rows_about(paths, facet), probe)[0]
            }
            message = (
                f"The check {quoted(check.name)} is about {quoted(wanted)}, which no case has, "
                "so it has no rows. Check the spelling."
            )
            yield Finding(
                "listed_values_occur",
                check.name,
                None,
                lambda _, message=message: message,  # type: ignore[misc]
                "Every value that it lists occurs in the log.",
                statistic=float(match_key(wanted) not in seen),
                warn_over=0,
            )
