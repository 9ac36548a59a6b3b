"""What an audit found, in sentences. Each is built from published figures."""

import itertools
from dataclasses import dataclass

import numpy as np

from fairpath.analyses.definitions import GOING_ON
from fairpath.disclosure.published import Published
from fairpath.names import ALL
from fairpath.outputs.gaps import Gap, Reader
from fairpath.stats.rates import Sample, koopman_high, koopman_low, quietly
from fairpath.wording import counted, inert, percent

#: A part of a gap is worth a sentence from this share.
_NOTABLE = 0.05
_MOST_FURTHER = 3


@dataclass(frozen=True)
class Story:
    headline: str
    further: list[str]
    gap: Gap | None
    """The gap that the headline is about."""
    reader: Reader


def figure(value: float) -> str:
    """Two places, or more where two would round a ratio to 0 or 1 that is neither."""
    if not np.isfinite(value):
        return "-" if np.isnan(value) else "infinite"
    close = any(0 < abs(value - mark) < 0.005 for mark in (0, 1))
    return f"{value:,.{3 if close else 2}f}"


def span(low: float, high: float) -> str:
    return f"{figure(low)} or more" if np.isinf(high) else f"{figure(low)} to {figure(high)}"


def name(reader: Reader, group: int) -> str:
    return inert(reader.groups["group_name"][group], 60)


def _among(reader: Reader, label: str) -> str:
    given = reader.audit.contract.label
    if label == ALL or given is None:
        return ""
    if given.positive is None:
        return f"Among cases {'' if label == 'positive' else 'not '}marked {inert(given.column)}, "
    return f"Among cases whose label ({inert(given.column)}) is {label}, "


def _sentence(reader: Reader, gap: Gap) -> str:
    at, better = gap.stage, name(reader, gap.better)
    worse = f"{name(reader, gap.worse)} ({inert(reader.groups['grouped_by'][gap.worse])})"
    place = "" if at == reader.end else f" the stage {inert(reader.stages[at])}"
    ratio, interval = figure(gap.ratio[at]), span(gap.low[at], gap.high[at])
    if not reader.burden:
        claim = f"gets through{place} at {ratio} of the rate for {better} ({interval})"
    elif np.isinf(gap.ratio[at]):
        rate = percent(gap.rate[at])
        claim = f"is selected{place and ' by'}{place} at a rate of {rate}, and {better} never"
    else:
        claim = f"is selected{place and ' by'}{place} at {ratio} times the rate for {better} "
        claim += f"({interval})"
    entered = reader.sample(GOING_ON[gap.label]).n[gap.worse, at]
    people = round(abs(entered * (gap.rate[at] - gap.other_rate[at])))
    way = "more" if reader.burden else "fewer"
    cost = counted(people, f"{way} person", f"{way} people")
    return f"{_among(reader, gap.label)}{worse} {claim}: {cost}."


@quietly
def _where(reader: Reader, gap: Gap) -> str:
    if reader.end == 1:
        return f"The path has one stage, {inert(reader.stages[0])}."
    shares = gap.people[:-1] / gap.people[-1]
    at = int(np.argmax(np.nan_to_num(shares, nan=-np.inf)))
    share, stage = shares[at], inert(reader.stages[at])
    if np.isnan(shares).any() and not share > 0.5:
        return "Where it opens is masked."
    if 0.995 <= share <= 1.005:
        return f"All of the gap opens at {stage}."
    elsewhere = np.delete((gap.low <= 1) & (gap.high >= 1), [at, reader.end])
    by_chance = "; the other stages differ within chance" if elsewhere.all() else ""
    if share > 1:
        return f"The gap opens at {stage}{by_chance or ', and the other stages narrow it'}."
    part = "Most" if share > 0.5 else "The largest part"
    return f"{part} of the gap ({share:.0%}) opens at {stage}{by_chance}."


@quietly
def _undecided(reader: Reader, gap: Gap) -> str | None:
    """How much of a gap is cases that nobody refused."""
    pair, rates = [gap.worse, gap.better], reader.sample(GOING_ON[gap.label])
    selected, everyone = rates.at((pair, -1))
    if gap.label == ALL:
        withdrawn = reader.sample("withdrawal_rate").x[pair, -1]
        decided = reader.sample("pass_rate").n[pair, -1]
    else:
        withdrawn = reader.state(gap.label, "withdrawn")[pair]
        decided = selected + reader.state(gap.label, "failed")[pair]
    if np.isnan(decided).any():
        return None
    kinds = {"withdrawals": withdrawn, "open cases": everyone - decided - withdrawn}
    if np.isnan(withdrawn).any():
        kinds = {"withdrawals and open cases": everyone - decided}
    people = {kind: everyone[0] * float(np.diff(n / everyone)[0]) for kind, n in kinds.items()}
    parts = [
        f"{kind} make up {counted(round(abs(n)), 'person', 'people')} ({n / gap.people[-1]:.0%})"
        for kind, n in people.items()
        if n / gap.people[-1] >= _NOTABLE and abs(n) >= 0.5
    ]
    if not parts:
        return None
    own, other = (Sample(selected[[side]], decided[[side]]) for side in (0, 1))
    interval = span(koopman_low(own, other, reader.z)[0], koopman_high(own, other, reader.z)[0])
    ratio = (own.rate / other.rate)[0]
    among = "there is no ratio" if np.isnan(ratio) else f"the ratio is {figure(ratio)} ({interval})"
    return f"Of that gap, {' and '.join(parts)}. Among decided cases {among}."


def _no_gap(reader: Reader) -> str:
    if not (reader.known & ~reader.is_reference).any():
        return "There is only one known group, so there is nothing to compare."
    if reader.hides_some(ALL):
        return (
            "No gap stands out from chance among the figures that can be shown. Some groups' "
            "rates are masked, and a gap may lie there."
        )
    return "No gap stands out from chance. That does not show there is none: see the intervals."


def _within_a_stage(reader: Reader) -> list[Gap]:
    for label in reader.labels if reader.end > 1 else ():
        if gaps := reader.standing_out(label, range(reader.end)):
            return gaps
    return []


def tell(audit: Published) -> Story:
    reader = Reader(audit)
    leading, within = reader.leading(), _within_a_stage(reader)
    if not leading and not within:
        return Story(_no_gap(reader), [], None, reader)
    if not leading:
        first, *rest = (_sentence(reader, gap) for gap in within[:_MOST_FURTHER])
        return Story(
            f"{first} End to end, no gap {_stands_out(reader, ALL)}", rest, within[0], reader
        )
    gap = leading[0]
    further = list(filter(None, [_undecided(reader, gap)]))
    if gap.label != (merited := reader.labels[0]):
        caveat = f"{_among(reader, merited)}no gap {_stands_out(reader, merited)}"
        further.append(f"That counts all cases. {caveat}")
    others = leading[1:_MOST_FURTHER]
    if not reader.crossed[gap.worse]:
        # An intersection is news only where it is surely worse off than the headline's group.
        crossed = reader.standing_out(gap.label, range(reader.end, reader.end + 1), crossed=True)
        wider = (
            g.low[-1] > gap.ratio[-1] if reader.burden else g.high[-1] < gap.ratio[-1]
            for g in crossed
        )
        others += list(itertools.compress(crossed, wider))[:1]
    for other in others:
        where = f" {_where(reader, other)}" if reader.end > 1 else ""
        further.append(_sentence(reader, other) + where)
    # A good total does not excuse a stage.
    told = {each.worse for each in leading}
    further += [_sentence(reader, other) for other in within if other.worse not in told][:1]
    return Story(f"{_sentence(reader, gap)} {_where(reader, gap)}", further, gap, reader)


def _stands_out(reader: Reader, label: str) -> str:
    return f"{'that can be shown ' if reader.hides_some(label) else ''}stands out from chance."
