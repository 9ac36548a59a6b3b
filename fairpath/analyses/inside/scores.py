"""The tables `scores`, `calibration` and `thresholds`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairpath.analyses.inside.bins import FEW_SCORES, are_probabilities, cuts
from fairpath.analyses.inside.numbers import Numbers, Summary, counted, each_category
from fairpath.analyses.inside.seen import Seen
from fairpath.analyses.inside.shares import Share, rates_of, yardsticks
from fairpath.analyses.table import Figures, beside
from fairpath.counting.gathering import grid_of
from fairpath.matching import name_key
from fairpath.rollup.breakdown import Breakdown, Located
from fairpath.rollup.groups import Bools, Ints
from fairpath.stats import summaries
from fairpath.stats.rates import Floats, quietly
from fairpath.stats.summaries import Estimate

_KNOWN = ("positive", "negative")


def look_at_scores(seen: Seen, located: Located) -> None:
    facet = located.facet
    assert facet.place is not None
    numbers = Numbers(located, grid_of(facet, seen.paths.tally.facts), located.among(facet.place))
    scores = _Scores(seen, numbers, facet.place)
    scores.add_summaries()
    if len(numbers.points):
        scores.add_thresholds()
        if seen.labelled:
            scores.add_calibration()


@dataclass(frozen=True)
class _Scores:
    seen: Seen
    numbers: Numbers
    stage: int

    @cached_property
    def _own_bounds(self) -> dict[str, float]:
        """The stage's own threshold, if it tests this very score."""
        step = self.seen.paths.plan.steps[self.stage]
        same = name_key(step.reads(step.passed)) == name_key(step.stage.score or "")
        return {word: float(at) for word, at in step.passed.bounds.items()} if same else {}

    @cached_property
    def cuts(self) -> Floats:
        return cuts(self.numbers, list(self._own_bounds.values()))

    @cached_property
    def bins(self) -> Ints:
        """For each point."""
        return np.searchsorted(self.cuts, self.numbers.points, "right")

    @cached_property
    def split(self) -> Breakdown:
        """Category 0 is unscored, and the bins follow."""
        bins = 1 + np.searchsorted(self.cuts, self.numbers.written, "right")
        return self.numbers.located.split(bins * self.numbers.given)

    def scored(self, *labels: str) -> Bools:
        among = [self.split.among(self.stage, label) for label in labels or ["all"]]
        return np.asarray(np.any(among, axis=0) & (self.split.category > 0))

    def _behind(self, *sets: Bools) -> Ints:
        """Where bins are single values, a summary is one more equation in their counts."""
        few = len(self.numbers.points) <= FEW_SCORES
        bins = [each for atoms in sets for each in each_category(self.split, atoms)] if few else []
        return self.split.ids(*sets, *bins)

    @cached_property
    def _by_label(self) -> tuple[list[Ints], list[Floats]]:
        """The histograms of the positive and the negative cases, and their values."""
        numbers = self.numbers
        if not self.seen.labelled:
            return [0 * numbers.histogram()] * 2, [numbers.values()] * 2
        rows = [numbers.located.among(self.stage, label) for label in _KNOWN]
        return list(map(numbers.histogram, rows)), list(map(numbers.values, rows))

    @quietly
    def _calibration(self) -> tuple[Floats, Floats]:
        """Over labelled cases: each group's mean score in each bin, and its calibration error."""
        cases, values = self._by_label
        in_bin = np.eye(len(self.cuts) + 1)[self.bins]
        total, size = (cases[0] * values[0] + cases[1] * values[1]) @ in_bin, sum(cases) @ in_bin
        return total / size, np.abs(cases[0] @ in_bin - total).sum(axis=1) / size.sum(axis=1)

    def _label_summaries(self) -> tuple[Summary, Summary]:
        (cases, values), split, z = self._by_label, self.split, self.seen.estimates.z
        known = [self.scored(label) for label in _KNOWN] if self.seen.labelled else [self.scored()]
        unsettled = np.hstack(cases).sum(axis=1) < split[split.ids(self.scored())[:, 0]]
        unsettled &= not self.seen.labels_stand_in
        errors = np.hstack([(1 - values[0]) ** 2, values[1] ** 2])
        brier = np.clip(summaries.mean(errors, np.hstack(cases), z), 0, 1)
        brier = brier if are_probabilities(self.numbers) else brier * np.nan
        area = summaries.auc(cases[0], cases[1], z)
        sides = split.ids(*known)
        rarer = np.take_along_axis(sides, split[sides].argmin(axis=1)[:, None], 1)[:, 0]
        both = np.any(known, axis=0)
        behind = self._behind(both, *known)
        return (
            Summary(split, self.stage, area, rarer, behind, None, unsettled),
            Summary(
                split, self.stage, Estimate(*brier), split.ids(both)[:, 0], behind, None, unsettled
            ),
        )

    def add_summaries(self) -> None:
        seen, split, numbers, z = self.seen, self.split, self.numbers, self.seen.estimates.z
        average = summaries.mean(numbers.values(), numbers.histogram(), z)
        scored = split.ids(self.scored())[:, 0]
        mean = Summary(split, self.stage, average, scored, self._behind(self.scored()))
        auc, brier = self._label_summaries()
        error = self._calibration()[1] * (1 if are_probabilities(numbers) else np.nan)
        rates = rates_of(split, [Share(~self.scored(), split.everything)])
        own, (other, has_other) = rates.at((slice(None), 0)), yardsticks(split.groups)
        names = [f"unscored_{name}" for name in ("rate", "low", "high")]
        gaps = [f"unscored_difference{end}" for end in ("", "_low", "_high")]
        gap = np.where(has_other, own.difference(own.at(other), z), np.nan)
        seen.add_summaries(
            "scores",
            mean,
            counted("entered", split, split.everything),
            counted("cases", split, self.scored()),
            Figures(dict(zip(names, (own.value, *own.interval(z)), strict=True)), own.totals),
            Figures(dict(zip(gaps, gap, strict=True)), beside(own.totals, own.totals[other])),
            *(
                figures
                for name, each in (("mean", mean), ("auc", auc), ("brier_score", brier))
                for figures in (
                    each.figures(name),
                    each.against("difference", f"{name}_difference"),
                )
            ),
            Figures({"calibration_error": error}, brier.rests_on),
            pl.DataFrame({"resolution": np.full(len(scored), numbers.resolution)}),
        )
        seen.offer("unscored_rate", self.stage, split, rates, 0)
        for name, each in (("mean_score", mean), ("auc", auc), ("brier_score", brier)):
            seen.subjects[name, self.stage, ""] = each

    def add_calibration(self) -> None:
        points, split, used = self.numbers.points, self.split, np.unique(self.bins)
        if len(points) <= FEW_SCORES:
            lows = highs = points
        else:
            first, last = (0.0, 1.0) if are_probabilities(self.numbers) else (np.nan, np.nan)
            lows, highs = np.append(first, self.cuts)[used], np.append(self.cuts, last)[used]
        items = pl.DataFrame({"score_low": lows, "score_high": highs}, nan_to_null=True)
        positive, known = self.scored("positive"), self.scored(*_KNOWN)
        shares = [Share(positive, known & (split.category == 1 + each)) for each in used]
        rows = self.seen.rate_rows(split, self.stage, items, shares)
        mean = self._calibration()[0][:, used].ravel()
        behind = rows.rates.totals[..., 1].ravel()
        self.seen.add("calibration", rows.table(Figures({"mean_score": mean}, behind)))

    def add_thresholds(self) -> None:
        split, keys, shares = self.split, [], list[Share]()
        low_passes = bool(self._own_bounds) and self._own_bounds.keys() <= {"at_most", "below"}
        positive, negative = map(self.scored, _KNOWN) if self.seen.labelled else (None, None)
        for place, cut in enumerate(self.cuts):
            chosen = (split.category > place + 1) != low_passes
            found = {"selection_rate": Share(chosen, self.scored())}
            if positive is not None and negative is not None:
                found["true_positive_rate"] = Share(chosen, positive)
                found["false_positive_rate"] = Share(chosen, negative)
                found["precision"] = Share(positive, chosen & (positive | negative))
            keys += [("below" if low_passes else "at_least", cut, metric) for metric in found]
            shares += found.values()
        if shares:
            items = pl.DataFrame(keys, ["selects", "threshold", "metric"], orient="row")
            self.seen.add(
                "thresholds", self.seen.rate_rows(split, self.stage, items, shares).table()
            )
