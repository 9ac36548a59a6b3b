"""Where a stage's scores are cut into bins."""

import numpy as np

from fairpath.analyses.inside.numbers import Numbers
from fairpath.stats.rates import Floats
from fairpath.values.grid import GRIDS, on_grid

#: Up to this many values, each has a bin of its own.
FEW_SCORES = 20


def are_probabilities(scores: Numbers) -> bool:
    return bool(len(scores.points) and scores.points[0] >= 0 and scores.points[-1] <= 1)


def cuts(scores: Numbers, own: list[float]) -> Floats:
    """The lower edge of each bin but the first. `own` are thresholds to keep among them."""
    points = scores.points
    if len(points) <= FEW_SCORES:
        return points[1:]
    cases = np.bincount(scores.place, scores.located.cases * scores.given)
    found = np.arange(1, 10) / 10
    crowded = np.bincount(np.searchsorted(found, points, "right"), cases).max() > cases.sum() / 2
    if crowded or not are_probabilities(scores):
        found = _round(np.unique(points[np.searchsorted(cases.cumsum(), found * cases.sum())]))
        found = found[found > points[0]]
        # Where most cases share the least score, that score alone is the first bin.
        found = found if len(found) else points[1:2]
    found = np.concatenate([found, own])
    return np.unique(found if scores.grid is None else on_grid(found, scores.grid))


def _round(deciles: Floats) -> Floats:
    """To as few digits, from two, as keep them apart."""
    for grid in range(len(GRIDS) - 3, -1, -2):
        if len(rounded := np.unique(on_grid(deciles, grid))) == len(deciles):
            return rounded
    return deciles
