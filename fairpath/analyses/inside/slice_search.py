"""Finds the slices of cases in which a stage does markedly worse than in the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairpath.names import RELIABLE_FROM
from fairpath.rollup.groups import Bools, Ints
from fairpath.stats.rates import Floats, Sample, quietly
from fairpath.stats.significance import fisher, pooled_z

_DEEPEST = 3
#: Markedly worse: the better outcome is rarer by this much, or at this share of the rest's rate.
_DIFFERENCE, _RATIO = 0.05, 0.8

#: For each column that a slice fixes: its place, and its value's.
Conditions = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Found:
    stage: int
    conditions: Conditions
    z: float
    p_value: float
    """Corrected for every slice that was tried, at every stage."""


def inside(codes: Ints, conditions: Conditions) -> Bools:
    return np.asarray(np.all([codes[:, column] == value for column, value in conditions], axis=0))


@quietly
def _worse(one: Sample, rest: Sample, level: float) -> Floats:
    """Fisher's p-value where `one` is markedly worse than the rest at this level; else NaN."""
    marked = (one.rate <= rest.rate - _DIFFERENCE) | (one.rate < _RATIO * rest.rate)
    p = np.full(len(one.n), np.nan)
    p[marked] = fisher(one.at(marked), rest.at(marked))
    return np.where(p <= level, p, np.nan)


def _candidates(
    codes: Ints, cases: Sample, least: int
) -> Iterator[tuple[tuple[int, ...], Ints, Sample]]:
    for depth in range(1, _DEEPEST + 1):
        for columns in combinations(range(codes.shape[1]), depth):
            sizes = codes[:, columns].max(axis=0) + 1
            keys, which = np.unique(
                np.ravel_multi_index(codes[:, columns].T, sizes), return_inverse=True
            )
            one = Sample(*(np.bincount(which, each).astype(float) for each in cases))
            large = (one.n >= least) & (cases.n.sum() - one.n >= least)
            yield columns, np.transpose(np.unravel_index(keys[large], sizes)), one.at(large)


def search(codes: Ints, stages: list[Sample], level: float, min_count: int) -> list[Found]:
    """`codes` has a row for each combination of values, and each sample its better outcomes."""
    tried = [list(_candidates(codes, cases, max(RELIABLE_FROM, min_count))) for cases in stages]
    tests = max(sum(len(values) for each in tried for _, values, _ in each), 1)
    found: list[Found] = []
    for stage, (cases, candidates) in enumerate(zip(stages, tried, strict=True)):
        suspects = []
        for columns, values, one in candidates:
            rest = Sample(cases.x.sum() - one.x, cases.n.sum() - one.n)
            p, z = _worse(one, rest, level / tests), pooled_z(one, rest)
            suspects += [
                Found(
                    stage,
                    tuple(zip(columns, values[at].tolist(), strict=True)),
                    z[at],
                    p[at] * tests,
                )
                for at in np.flatnonzero(np.isfinite(p))
            ]
        found += _unexplained(codes, cases, suspects, level / tests)
    return sorted(found, key=_strongest)


def _strongest(found: Found) -> tuple[float, int]:
    return round(found.z, 9), len(found.conditions)


def _unexplained(
    codes: Ints, cases: Sample, suspects: list[Found], level: float
) -> Iterator[Found]:
    """Each must be worse than the rest of every simpler slice, leaving out those found before."""
    free = np.ones(len(codes), bool)
    for suspect in sorted(suspects, key=_strongest):
        conditions, own = suspect.conditions, inside(codes, suspect.conditions)
        parents = combinations(conditions, len(conditions) - 1) if len(conditions) > 1 else ()
        others = np.array([free, *(inside(codes, parent) & free for parent in parents)]) & ~own
        one = Sample(*(np.full(len(others), each[own & free].sum()) for each in cases))
        if np.isfinite(_worse(one, Sample(*(others @ each for each in cases)), level)).all():
            free &= ~own
            yield suspect
