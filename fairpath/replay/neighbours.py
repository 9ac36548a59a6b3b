"""The nearest other cases of each case, with ties shared so that row order decides nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from fairpath.errors import InputError
from fairpath.stats.rates import Floats

Ints = NDArray[np.int64]
MOST_LINKS = 20_000_000
_AT_ONCE = 1_000_000
#: Distances this close, relatively, differ only by rounding.
_TIE = 1e-9


@dataclass(frozen=True)
class Neighbours:
    """Cases with the same features are one point."""

    point: Ints
    """Of each case."""
    sizes: Floats
    """The cases at each point."""
    weights: Any
    """Sparse, point by point: the part of a case's neighbours that each case at the other makes."""
    reach: Floats
    """The distance from each point to its furthest neighbour."""

    def mean(self, values: Floats, cases: Ints) -> Floats:
        """The mean value among the neighbours of each of these cases."""
        totals, at = np.bincount(self.point, values), self.point[cases]
        own = self.weights.diagonal()[at] * values[cases]
        return np.asarray(np.clip(((self.weights @ totals)[at] - own).round(12), 0, 1))

    def effective_size(self, cases: Ints) -> float:
        """How many independent comparisons these cases are worth.

        A decision counts once as a case's own and again in each neighbourhood that holds it. This
        is Kish's effective size of those weights, halved because a comparison takes two decisions.
        """
        at = self.point[cases]
        lent = self.weights.T @ np.bincount(at, minlength=len(self.sizes))
        own = 1 + lent[at] - self.weights.diagonal()[at]
        squares = self.sizes @ lent**2 + (own**2 - lent[at] ** 2).sum()
        return float(min(len(cases), 2 * len(cases) ** 2 / squares))


def find_neighbours(features: Floats, cases: Ints, count: int) -> Neighbours:
    """The neighbours of `cases`, from among all rows of `features`."""
    points, point, sizes = np.unique(features, axis=0, return_inverse=True, return_counts=True)
    point, reach, links, total = point.ravel(), np.full(len(points), np.nan), [], 0
    for *link, settled, radius in _links(points, sizes, np.unique(point[cases]), count):
        reach[settled] = radius
        links.append(link)
        if (total := total + len(link[0])) > MOST_LINKS:
            raise InputError(
                f"The cases have more than {MOST_LINKS:,} neighbours in all, counting ties. Lower "
                "`sample` or `neighbours`, or add a feature that tells cases apart."
            )
    rows, columns, weights = map(np.concatenate, zip(*links, strict=True))
    matrix = csr_array((weights, (rows, columns)), shape=(len(points),) * 2)
    return Neighbours(point, sizes.astype(float), matrix, reach)


def _links(points: Floats, sizes: Ints, asked: Ints, count: int) -> Iterator[tuple[Any, ...]]:
    tree, width = KDTree(points), count + 2
    while len(asked):
        width, unsettled = min(width, len(points)), []
        for part in np.array_split(asked, -(-len(asked) * width // _AT_ONCE)):
            distance, found = (a.reshape(len(part), width) for a in tree.query(points[part], width))
            others = sizes[found] - (found == part[:, None])
            last = (others.cumsum(axis=1) >= count).argmax(axis=1)
            radius = np.take_along_axis(distance, last[:, None], axis=1)
            nearer = distance < radius * (1 - _TIE)
            tied = ~nearer & (distance <= radius * (1 + _TIE))
            left, sharing = (
                (others * which).sum(axis=1, keepdims=True) for which in (nearer, tied)
            )
            weight = (nearer + tied * (count - left) / sharing) / count
            # Where the furthest point found is still tied, there may be more: look wider.
            done = ~tied[:, -1] | (width == len(points))
            row, column = np.nonzero(weight * done[:, None])
            yield part[row], found[row, column], weight[row, column], part[done], radius[done, 0]
            unsettled.append(part[~done])
        asked, width = np.concatenate(unsettled), width * 4
