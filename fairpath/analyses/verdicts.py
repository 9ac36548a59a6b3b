"""Judges each of a check's comparisons, and says what would settle those left open."""

import numpy as np
from scipy.special import ndtri

from fairpath.analyses.comparisons import Comparisons
from fairpath.names import LABEL_METRICS, VERDICTS, Verdict
from fairpath.rollup.groups import Bools, Ints
from fairpath.stats.rates import Floats, quietly
from fairpath.stats.significance import holm

#: Each way that a comparison can come out. Reasons hold no figure, so they are never masked.
OUTCOMES: dict[str, tuple[Verdict, str]] = {
    "too few": ("not_assessable", "A denominator is under min_cases."),
    "both zero": ("not_assessable", "Both rates are zero, so they have no ratio."),
    "value beyond": ("breaches", "The value is beyond the threshold."),
    "value within": ("meets", "The value is within the threshold."),
    "beyond": ("breaches", "The whole interval is beyond the threshold."),
    "within": ("meets", "The whole interval is within the threshold."),
    "corrected": (
        "inconclusive",
        "The interval is beyond the threshold, but the one-sided test is not significant after "
        "Holm's correction for this check's comparisons.",
    ),
    "labels": (
        "inconclusive",
        "Cases with no label, and any still open, could put it on either side of the threshold. "
        "Label a random sample of them (`fairpath sample`).",
    ),
    "open": (
        "inconclusive",
        "Cases that are pending or unknown could put it on either side of the threshold. Wait "
        "for them, or check pass_rate to leave them out on purpose.",
    ),
    "spans": ("inconclusive", "The interval spans the threshold."),
}
SEVERITY = np.array([VERDICTS.index(verdict) for verdict, _ in OUTCOMES.values()])

#: "Likely" to settle or to detect means with this chance.
_POWER = 0.8
_MOST_DOUBLINGS = 24


def _sides(
    compared: Comparisons, z: float, growth: Floats | float = 1, bounded: bool = True
) -> tuple[Bools, Bools]:
    """Whether each is beyond the threshold at its kindest, and within it at its harshest."""
    kindest, harshest = (
        [compared.claim(way, kindest=kind, bounded=bounded) for way in compared.ways]
        for kind in (True, False)
    )
    if compared.check.basis == "point":
        beyond, within = [c.value_is_low() for c in kindest], [~c.value_is_low() for c in harshest]
    else:
        beyond, within = (
            [c.interval_is(z, growth)[0] for c in kindest],
            [c.interval_is(z, growth)[1] for c in harshest],
        )
    return np.any(beyond, axis=0), np.all(within, axis=0)


def _value_spans(compared: Comparisons) -> Bools:
    """Whether what is unknown could put the value itself on either side."""
    kindest, harshest = (
        np.any([compared.claim(way, kindest=kind).value_is_low() for way in compared.ways], axis=0)
        for kind in (True, False)
    )
    return np.asarray(harshest & ~kindest)


def _lacks_labels(compared: Comparisons) -> Bools:
    estimates, (group, other, stage, metric) = compared.estimates, compared.rows
    if not estimates.counts.slots.labelled:
        return np.zeros(len(group), bool)
    base = estimates.rates.at((slice(None), slice(None), estimates.metrics.index("base_rate")))
    lacking = base.least.rate < base.most.rate
    needs_label = np.isin(estimates.metrics, LABEL_METRICS)[metric]
    return np.asarray(
        needs_label & (lacking[group, stage] | (lacking[other, stage] & (other >= 0)))
    )


def judge(compared: Comparisons) -> tuple[Ints, Floats]:
    """Each comparison's place in OUTCOMES, and how far within the threshold its value is."""
    check, z = compared.check, compared.estimates.z
    margins = [compared.claim(way, kindest=True, bounded=False).margin() for way in compared.ways]
    margin = np.min(margins, axis=0)
    tests: dict[str, Bools] = {
        "too few": compared.denominators() < check.min_cases,
        "both zero": np.isnan(margin),
    }
    beyond, within = _sides(compared, z)
    if check.basis == "point":
        tests |= {"value beyond": beyond, "value within": within}
    else:
        assessable = ~(tests["too few"] | tests["both zero"])
        p = np.sum([compared.claim(way, kindest=True).p_value() for way in compared.ways], axis=0)
        p[assessable] = holm(p[assessable])
        sure = p <= float(1 - compared.estimates.contract.confidence)
        tests |= {"beyond": beyond & sure, "within": within, "corrected": beyond}
    unknowns_decide = np.any(_sides(compared, z, bounded=False), axis=0) | _value_spans(compared)
    tests |= {"labels": unknowns_decide & _lacks_labels(compared), "open": unknowns_decide}
    places = [list(OUTCOMES).index(name) for name in tests]
    return np.select(list(tests.values()), places, list(OUTCOMES).index("spans")), margin


@quietly
def what_would_settle(compared: Comparisons, tests: int) -> tuple[Floats, Floats]:
    """The denominator that would likely settle each comparison, infinite if none would; and the
    value nearest the threshold that today's cases would likely have shown to be a breach."""
    estimates, spare = compared.estimates, float(ndtri(_POWER))
    level = float(1 - estimates.contract.confidence) / max(tests, 1)
    to_meet, to_breach = estimates.z + spare, max(estimates.z, -float(ndtri(level))) + spare
    claims = [
        [compared.claim(way, kindest=kind) for kind in (True, False)] for way in compared.ways
    ]

    def settles(growth: Floats) -> Bools:
        beyond = np.any([kind.interval_is(to_breach, growth)[0] for kind, _ in claims], axis=0)
        return np.asarray(
            beyond | np.all([harsh.interval_is(to_meet, growth)[1] for _, harsh in claims], axis=0)
        )

    doublings = np.full(compared.rows.shape[1], float(_MOST_DOUBLINGS))
    for step in _MOST_DOUBLINGS * 0.5 ** np.arange(1, 15):
        doublings -= step * settles(2 ** (doublings - step))
    cases = compared.own.seen.n * 2**doublings
    unit = 10 ** np.maximum(np.floor(np.log10(cases)) - 1, 0)
    needed = np.where(settles(2**doublings), np.ceil(cases / unit) * unit, np.inf)
    as_seen = [compared.claim(way, kindest=True, bounded=False) for way in compared.ways]
    found = [
        way.as_shown(c.detectable(to_breach)) for way, c in zip(compared.ways, as_seen, strict=True)
    ]
    nearest = np.argmin([np.nan_to_num(claim.margin()) for claim in as_seen], axis=0)
    return needed, np.choose(nearest, found)
