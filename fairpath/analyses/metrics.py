"""The tables `metrics` and `gaps`: each rate on its own, and against the reference's."""

from fairpath.analyses.estimates import Estimates
from fairpath.analyses.table import Figures, Table, beside, build, grid, key_columns, named


def metrics_table(estimates: Estimates) -> Table:
    counts, metrics = estimates.counts, estimates.metrics
    group, stage, metric = grid(range(len(counts.groups)), estimates.stages, range(len(metrics)))
    rates = estimates.rates.at((group, stage, metric))
    low, high = rates.interval(estimates.z)
    return build(
        counts,
        estimates.min_count,
        key_columns(counts, group, stage).with_columns(metric=named(metrics, metric)),
        Figures({"numerator": counts[rates.totals[:, 0]]}, rates.totals[:, 0]),
        Figures({"denominator": rates.denominator}, rates.totals[:, 1]),
        Figures({"value": rates.value, "low": low, "high": high}, rates.totals),
        denominators=rates.denominator,
    )


def gaps_table(estimates: Estimates) -> Table:
    counts, metrics, z = estimates.counts, estimates.metrics, estimates.z
    group, stage, metric = grid(counts.groups.others, estimates.stages, range(len(metrics)))
    reference = counts.groups.reference[group]
    own, theirs = (estimates.rates.at((g, stage, metric)) for g in (group, reference))
    compared = {
        name + end: values
        for name, figures in (
            ("difference", own.difference(theirs, z)),
            ("ratio", own.ratio(theirs, z)),
        )
        for end, values in zip(("", "_low", "_high"), figures, strict=True)
    }
    return build(
        counts,
        estimates.min_count,
        key_columns(counts, group, stage).with_columns(
            metric=named(metrics, metric), reference=counts.groups.names(reference)
        ),
        Figures({"value": own.value}, own.totals),
        Figures({"reference_value": theirs.value}, theirs.totals),
        Figures({**compared, "p_value": own.p_value(theirs)}, beside(own.totals, theirs.totals)),
        denominators=beside(own.denominator, theirs.denominator),
    )
