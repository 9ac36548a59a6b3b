"""What an audit found, in a few sentences. Each is built from published figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairpath.analyses.definitions import GOING_ON
from fairpath.disclosure.published import Published
from fairpath.names import ALL, END_TO_END
from fairpath.outputs import sentences
from fairpath.outputs.gaps import Gap, gap_between, largest, standing_out
from fairpath.outputs.reader import Reader
from fairpath.outputs.sentences import among, figure, finding, span, where
from fairpath.wording import inert, listing

#: A range of ratios this wide says that the data cannot tell, not that there is no gap.
_WIDE = 0.1


@dataclass(frozen=True)
class Story:
    headline: str
    further: list[str]
    gap: Gap | None
    """The gap whose ledger is worth showing."""
    reader: Reader


def _labels(reader: Reader) -> list[str]:
    """Gaps among those who merit the better outcome take the lead."""
    merited = "negative" if reader.burden else "positive"
    return [merited, ALL] if reader.audit.contract.label else [ALL]


def _first_found(reader: Reader, stages: range, crossings: tuple[bool, ...]) -> list[Gap]:
    for crossed in crossings if stages else ():
        for label in _labels(reader):
            gaps = standing_out(reader, label, stages, crossed=crossed)
            if gaps := [g for g in gaps if label == ALL or not sentences.could_vanish(g)]:
                return gaps
    return []


def _hides_some(reader: Reader, label: str) -> bool:
    single = reader.comparable & ~reader.crossed
    return bool(np.isnan(reader.sample(GOING_ON[label]).x[single, -1]).any())


def _stands_out(reader: Reader, label: str) -> str:
    return f"{'that can be shown ' if _hides_some(reader, label) else ''}stands out from chance."


def _no_gap(reader: Reader) -> str:
    if np.bincount(reader.block[reader.comparable], minlength=1).max() < 2:
        return "There is only one known group, so there is nothing to compare."
    if _hides_some(reader, ALL):
        return f"No gap {_stands_out(reader, ALL)} Some rates are masked, and one may lie there."
    return "No gap stands out from chance. That does not show that there is none."


def _masked_breach(audit: Published) -> str | None:
    rows = audit.checks.filter(pl.col("low").is_null(), verdict="breaches")
    groups = listing(map(inert, rows["group_name"].unique(maintain_order=True)), 4)
    return f"A check is breached for {groups}; the figures are masked." if groups else None


def _about_labels(reader: Reader, gap: Gap | None) -> Iterator[str]:
    """What the label adds, or cannot."""
    label, merited = reader.audit.contract.label, _labels(reader)[0]
    if label is None:
        return
    if gap and gap.label == ALL:
        least, most = gap_between(reader, gap.worse, gap.better, merited, gap.stage).bounds
        told = f"no gap {_stands_out(reader, merited)}"
        if most - least >= _WIDE:
            told = f"unlabelled and open cases leave the ratio anywhere from {span(least, most)}."
        yield f"That counts all cases. {among(reader, merited)}{told}"
    if label.missing:
        yield "Label metrics assume that labels are missing at random, as the contract declares."
    if label.weight:
        yield f"Label metrics are estimates from a sample, weighted by {inert(label.weight)}."


def _like_with_like(reader: Reader, gap: Gap) -> str | None:
    """The adjusted ratio of the headline's two groups, if one of them is the reference."""
    adjusted, flipped = reader.audit.tables.get("adjusted"), reader.is_reference[gap.worse]
    if adjusted is None or not (flipped or reader.is_reference[gap.better]):
        return None
    stage = END_TO_END if gap.stage == reader.end else reader.stages[gap.stage]
    rows = adjusted.filter(stage=stage, metric=GOING_ON[gap.label]).drop_nulls(
        ["ratio_low", "ratio_high"]
    )
    group = reader.groups[gap.better if flipped else gap.worse]
    for row in (
        rows.join(group, on=group.columns, nulls_equal=True)
        .filter(pl.col("ratio") > 0)
        .iter_rows(named=True)
    ):
        ratio, low, high = (
            row[f"ratio{end}"] ** (-1 if flipped else 1) for end in ("", "_low", "_high")
        )
        strata = listing(map(inert, reader.audit.contract.strata))
        turned = ", which points the other way" if row["reversed"] else ""
        return (
            f"Comparing like with like by {strata}, the ratio is {figure(ratio)} "
            f"({span(*sorted((low, high)))}){turned}. A stratum can itself carry the disparity, "
            "so read both."
        )
    return None


def _other_gaps(reader: Reader, leading: list[Gap], inner: list[Gap]) -> Iterator[str]:
    gap, others = leading[0], leading[1:]
    if not reader.crossed[gap.worse]:
        # An intersection is news only where it is surely worse off than the headline's group.
        crossed = standing_out(reader, gap.label, range(reader.end, reader.end + 1), crossed=True)
        wider = [
            g
            for g in crossed
            if (g.low[-1] > gap.ratio[-1] if reader.burden else g.high[-1] < gap.ratio[-1])
        ]
        others += wider[:1]
    for other in others:
        yield finding(reader, other) + (f" {where(reader, other)}" if reader.end > 1 else "")
    # A good total does not excuse a stage.
    told = {each.worse for each in leading}
    yield from [finding(reader, other) for other in inner if other.worse not in told][:1]


def tell(audit: Published) -> Story:
    reader = Reader(audit)
    leading = _first_found(reader, range(reader.end, reader.end + 1), (False, True))
    inner = _first_found(reader, range(reader.end * (reader.end > 1)), (False,))
    if not leading and not inner:
        headline, *rest = filter(None, [_masked_breach(audit), _no_gap(reader)])
        return Story(headline, [*rest, *_about_labels(reader, None)], largest(reader), reader)
    gap = (leading or inner)[0]
    if leading:
        headline = f"{finding(reader, gap)} {where(reader, gap)}"
        others = list(_other_gaps(reader, leading, inner))
    else:
        headline = f"{finding(reader, gap)} End to end, no gap {_stands_out(reader, ALL)}"
        others = [finding(reader, other) for other in inner[1:]]
    further = [
        sentences.undecided(reader, gap) if leading else None,
        sentences.unknowns(gap),
        _like_with_like(reader, gap),
        *_about_labels(reader, gap),
        *others,
    ]
    return Story(headline, list(filter(None, further)), gap, reader)
