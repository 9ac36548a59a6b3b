"""Checks on what is inside a stage: rates as all rates are judged, and summaries here."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr

from fairpath.analyses.checks import check_rows, judged
from fairpath.analyses.comparisons import comparisons, pairs
from fairpath.analyses.inside.numbers import Summary
from fairpath.analyses.inside.seen import Seen
from fairpath.analyses.table import Figures, Table, beside
from fairpath.analyses.verdicts import OUTCOMES, SEVERITY
from fairpath.contract.checks import Check
from fairpath.contract.model import path_of
from fairpath.contract.subjects import places_checked
from fairpath.matching import match_key
from fairpath.names import APPEALS, INSIDE_METRICS, NEEDS_LABELS
from fairpath.rollup.groups import NO_GROUP
from fairpath.stats import summaries
from fairpath.stats.rates import quietly
from fairpath.stats.significance import holm
from fairpath.stats.summaries import Estimate


def inside_check(seen: Seen, check: Check) -> Iterator[Table]:
    """Where it covers several stages, each has an equal part of the chance of a false breach."""
    anywhere = INSIDE_METRICS[check.metric] in ("measures", APPEALS)
    places = None if anywhere else places_checked(check, path_of(seen.contract))
    subjects = [
        subject
        for (metric, stage, of), subject in seen.subjects.items()
        if (metric, of) == (check.metric, match_key(check.subject or ""))
        and (places is None or stage in places)
    ]
    for subject in subjects:
        if isinstance(subject, Summary):
            yield _judged(seen, check, subject, len(subjects))
        else:
            yield judged(comparisons(subject, None, check, subject.stages), len(subjects))


def _room(check: Check, own: Estimate, other: Estimate) -> list[Estimate]:
    """For each way to break the rule, a figure that is below zero if it is broken."""
    limit = float(check.threshold)
    fixed = Estimate(*np.full((3, len(own.value)), limit))
    less = summaries.difference
    match check.rule:
        case "min_value":
            return [less(own, fixed)]
        case "max_value":
            return [less(fixed, own)]
        case "min_ratio":
            return [less(own, other, limit)]
        case "max_ratio":
            return [less(Estimate(*np.multiply(other, limit)), own)]
    return [less(fixed, less(own, other)), less(fixed, less(other, own))]


@quietly
def _judged(seen: Seen, check: Check, summary: Summary, parts: int) -> Table:
    split, contract, z = summary.breakdown, seen.contract, seen.estimates.z
    sizes, groups = split[summary.cases], split.groups
    at_each_stage = np.broadcast_to(sizes[:, None, None], (len(sizes), split.slots.end + 1, 1))
    group, other, stage, _ = pairs(groups, contract, check, at_each_stage, [summary.stage], [0])
    second = np.where(other == NO_GROUP, group, other)
    own, theirs = summary.estimate.at(group), summary.estimate.at(second)
    shown = {"ratio": summaries.ratio, "difference": summaries.difference}.get(
        check.rule.split("_")[1], lambda own, _: own
    )(own, theirs)
    value, low, high = np.stack(_room(check, own, theirs), axis=1)
    # Sums of floats are not exact, so the threshold has the benefit of their rounding.
    slack = 1e-12 * np.fmax(np.abs(own.value), np.abs(theirs.value))
    tests = {"too few": np.minimum(sizes[group], sizes[second]) < check.min_cases}
    tests["undefined"] = np.isnan(shown.value)
    assessable = ~np.any(list(tests.values()), axis=0)
    if summary.unsettled is not None:
        why = "labels" if check.metric in NEEDS_LABELS else "waiting"
        tests[why] = summary.unsettled[group] | summary.unsettled[second]
    if check.basis == "point":
        tests |= {"value beyond": (value < -slack).any(axis=0), "value within": assessable}
    else:
        p = len(value) * np.nan_to_num(ndtr(z * value / (high - value)), nan=1).min(axis=0)
        sure = parts * holm(np.where(assessable, p, np.nan)) <= float(1 - contract.confidence)
        beyond, within = (high < -slack).any(axis=0), (low >= -slack).all(axis=0)
        tests |= {"beyond": beyond & sure, "within": within, "corrected": beyond}
    place = list(OUTCOMES).index
    outcome = np.select(list(tests.values()), list(map(place, tests)), place("spans"))
    not_reference = other != groups.reference[group]
    order = np.lexsort((other, not_reference, value.min(axis=0), SEVERITY[outcome], group))
    worst = order[np.unique(group[order], return_index=True)[1]]
    group, second = group[worst], second[worst]
    withheld = (
        None if summary.withheld is None else summary.withheld[group] | summary.withheld[second]
    )
    figures = partial(Figures, rests_on=beside(summary.rests_on[group], summary.rests_on[second]))
    return check_rows(
        contract,
        split,
        check,
        (group, other[worst], stage[worst], outcome[worst]),
        [figures(shown.at(worst)._asdict(), withheld=withheld)],
        denominators=beside(summary.cases[group], summary.cases[second]),
    )
