"""What is hidden, in each of the sets of totals that an audit's tables rest on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairpath import limits
from fairpath.analyses.measure import Measured
from fairpath.analyses.table import is_small
from fairpath.counting.keys import Plan, attribute_key
from fairpath.disclosure.cube import Cube, Move
from fairpath.disclosure.facets import protect_facet
from fairpath.disclosure.pattern import Pattern, protect
from fairpath.disclosure.periods import Together
from fairpath.matching import name_key
from fairpath.rollup.breakdown import Breakdown, Totals
from fairpath.rollup.groups import Bools


@dataclass(frozen=True)
class Hidden:
    by_id: Bools
    weighted_by_id: Bools
    """The totals whose sums of sampling weights must be hidden."""


@dataclass(frozen=True)
class Hiding:
    pattern: Pattern
    without_periods: bool
    """Whether the periods have too many small counts to search, so that none is shown."""
    sources: dict[int, Hidden]

    def of(self, source: Totals) -> Hidden:
        return self.sources[id(source)]


def hide(measured: Measured) -> Hiding:
    counts, periods, least = (
        measured.counts,
        measured.periods,
        measured.paths.plan.contract.disclosure.min_count,
    )
    for term in periods.counts.terms if periods else ():
        counts.term_of(term)
    cube = Cube.of(measured.paths, counts)
    too_many = bool(
        periods and is_small(periods.counts.values, least).sum() > limits.SMALL_COUNTS_INSIDE
    )
    if periods and not too_many:
        together = Together.of(counts, periods)
        pattern = protect(Cube.of(periods.paths, together.counts, len(periods.names)))
        whole, dated = map(Hidden, *map(together.apart, (pattern.by_id, pattern.weighted_by_id)))
        moves = list(_over_all_periods(pattern))
    else:
        pattern = protect(cube)
        whole, moves = Hidden(pattern.by_id, pattern.weighted_by_id), pattern.moves
        dated = Hidden(*np.ones((2, len(periods.counts.values) if periods else 0), bool))
    sources = {id(counts): whole} | ({id(periods.counts): dated} if periods else {})
    pieces = [piece for table in measured.tables.values() for piece in table.pieces]
    facets = list(
        {id(p.source): p.source for p in pieces if isinstance(p.source, Breakdown)}.values()
    )
    hidden = [
        each.values.reshape(len(each.terms), -1).T > 0
        if pattern.coarse
        else protect_facet(each, cube, moves)
        for each in facets
    ]
    touched = whole.by_id.reshape(-1, len(counts.groups)).any(axis=0)
    for place, linked in enumerate(_links(facets, measured.paths.plan)):
        marks = hidden[place].copy()
        if linked is not None:
            marks[np.any([touched, *(hidden[other].any(axis=1) for other in linked)], axis=0)] = (
                True
            )
        sources[id(facets[place])] = Hidden(marks.T.ravel(), marks.T.ravel())
    return Hiding(pattern, too_many, sources)


def _over_all_periods(pattern: Pattern) -> Iterator[Move]:
    """Each move as it changes the inner cells of the whole."""
    whole = np.unique(pattern.cube.codes[:, :-1], axis=0, return_inverse=True)[1].ravel()
    for move in pattern.moves:
        cells, place = np.unique(whole[move.cells], return_inverse=True)
        change = np.zeros((len(cells), move.change.shape[1]), np.int64)
        np.add.at(change, place, move.change)
        yield Move(cells, change)


def _links(facets: Sequence[Breakdown], plan: Plan) -> Iterator[list[int] | None]:
    """For each facet: those that read its columns, itself included; None if nothing else does.

    A reader who knows that another stage or facet reads the same column has equations that the
    search does not, so such a facet is shown only for groups in which nothing at all is hidden.
    """
    kinds = [each.located.facet for each in facets]
    reads = [
        {name_key(c) for probe in facet.probes if probe.kind != "span" for c in probe.columns}
        - {name_key(plan.contract.events.activity) if plan.contract.events else ""}
        for facet in kinds
    ]
    traits = {c for name, each in plan.traits for c in attribute_key(name, each).columns}
    for facet, own in zip(kinds, reads, strict=True):
        others = [step for place, step in enumerate(plan.steps) if place != facet.place]
        tested = {column for step in others for key in step.needs() for column in key.columns}
        if facet.kind == "reason":  # each case leaves once, so these count different cases
            tested = set()
        linked = [
            place
            for place, other in enumerate(kinds)
            if own & reads[place] and (other is facet or {other.kind, facet.kind} != {"reason"})
        ]
        yield linked if len(linked) > 1 or own & (tested | traits) else None
