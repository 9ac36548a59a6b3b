"""The table `slices`: where a stage does worse, and how much of each group's gap goes with that."""

import numpy as np
import polars as pl

from fairpath.analyses.inside.seen import Seen
from fairpath.analyses.inside.shares import Share, rates_of, yardsticks
from fairpath.analyses.inside.slice_search import Found, inside, search
from fairpath.analyses.table import Figures, Table, beside, build, grid, key_columns, named
from fairpath.paths.groups import named_values
from fairpath.rollup.breakdown import Breakdown, Located
from fairpath.rollup.groups import Ints
from fairpath.stats.rates import Sample, quietly

_MOST_SHOWN = 10
#: The chance of any finding in an equal process is kept to this share of 1 - confidence.
_STRICTER = 0.2


def look_for_slices(seen: Seen, located: Located) -> None:
    slots, contract = located.counts.slots, seen.contract
    names, codes = zip(*(named_values(located.rows, p) for p in located.facet.probes), strict=True)
    kind = (
        pl.DataFrame(list(codes), orient="col")
        .select(pl.struct(pl.all()).rank("dense") - 1)
        .to_series()
        .to_numpy()
    )
    kinds = np.column_stack(codes)[np.unique(kind, return_index=True)[1]]
    exits, stages = slots.exits[located.slot], []
    for stage in range(slots.end):
        better = exits == stage if contract.selection_is == "burden" else exits > stage
        stages.append(
            Sample(
                *(
                    np.bincount(kind, located.cases * c).astype(float)
                    for c in (better, exits >= stage)
                )
            )
        )
    level = _STRICTER * float(1 - contract.confidence)
    found = search(kinds, stages, level, contract.disclosure.min_count)[:_MOST_SHOWN]
    # A category has a bit for each slice that its cases are in.
    bits = sum(
        (inside(kinds, each.conditions) << n for n, each in enumerate(found)), 0 * kinds[:, 0]
    )
    split = located.split(bits[kind])
    titles = [
        " and ".join(f"{contract.explore[c]} = {names[c][v]}" for c, v in each.conditions)
        for each in found
    ]
    seen.add("slices", _table(seen, split, found, titles))
    for stage in (
        range(slots.end) if any(c.metric == "slice_share" for c in contract.checks) else ()
    ):
        here = sum(1 << n for n, each in enumerate(found) if each.stage == stage)
        share = Share(split.category & here > 0, slots.exits[split.slot] >= stage)
        seen.offer("slice_share", stage, split, rates_of(split, [share]), 0)


@quietly
def _table(seen: Seen, split: Breakdown, found: list[Found], titles: list[str]) -> Table:
    exits, groups, z = split.slots.exits[split.slot], split.groups, seen.estimates.z
    shares = [Share(split.everything, split.everything)] * (not found)
    for n, each in enumerate(found):
        within, entered, on = split.category >> n & 1 > 0, exits >= each.stage, exits > each.stage
        shares += [
            Share(on, entered & within),
            Share(on, entered & ~within),
            Share(within, entered),
            Share(on, entered),
        ]
    rates, (other, has_other) = rates_of(split, shares), yardsticks(groups)
    item, group = grid(range(len(found)), range(len(groups)))
    own, outside, mix, whole = (rates.at((group, 4 * item + n)) for n in range(4))
    their_mix, their_whole = (rates.at((other[group], 4 * item + n)) for n in (2, 3))
    explained = (mix.value - their_mix.value) * (own.value - outside.value)
    stage: Ints = np.array([each.stage for each in found], np.int64)[item]
    p_values = np.where(
        groups.grouping[group] == 0, np.take([f.p_value for f in found], item), np.nan
    )

    def figures(names: str, values: object, *behind: Ints) -> Figures:
        return Figures(dict(zip(names.split(), values, strict=True)), beside(*behind))  # type: ignore[call-overload]

    both = own.totals, outside.totals
    return build(
        split,
        seen.contract.disclosure.min_count,
        key_columns(split, group, stage).with_columns(
            slice=named(titles, item),
            slice_order=pl.Series(item + 1),
            exploratory=pl.lit(True),
            reference=groups.names(np.where(has_other, other, -1)[group]),
        ),
        Figures({"numerator": split[own.totals[:, 0]]}, own.totals[:, 0]),
        Figures({"denominator": own.denominator}, own.totals[:, 1]),
        figures("value low high", (own.value, *own.interval(z)), own.totals),
        Figures({"outside_value": outside.value}, outside.totals),
        figures("ratio ratio_low ratio_high p_value", (*own.ratio(outside, z), p_values), *both),
        figures("share share_low share_high", (mix.value, *mix.interval(z)), mix.totals),
        figures(
            "gap_share",
            [explained / (whole.value - their_whole.value)],
            *both,
            *(each.totals for each in (mix, whole, their_mix, their_whole)),
        ),
        denominators=own.totals[:, 1],
    )
