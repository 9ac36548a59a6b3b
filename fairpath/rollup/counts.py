"""Every count in an audit is a *total*: one group's sum over a set of *slots*.

A slot is a label, a stage and a state. Totals have ids, so a table can say which ones each of its
figures rests on, and masking needs to know nothing else about the table.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpath.names import ALL, END_TO_END, GOES_ON, LABELS, STATES
from fairpath.rollup.groups import Bools, Groups, Ints

#: Cases with one of these labels (or `all`), in one of these states.
Part = tuple[str, tuple[str, ...]]
#: How often a case tried a stage of an event log: never, once, or more.
TRIES = (0, 1, 2)


@dataclass(frozen=True)
class Slots:
    stages: tuple[str, ...]
    labelled: bool
    events: bool

    @property
    def shape(self) -> tuple[int, int, int, int]:
        labels, tries = len(LABELS) if self.labelled else 1, len(TRIES) if self.events else 1
        return labels, len(self.stages), len(STATES), tries

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def end(self) -> int:
        """The place of `end_to_end`, after the last stage."""
        return len(self.stages)

    @property
    def stage_names(self) -> list[str]:
        return [*self.stages, END_TO_END]

    def chosen(self, stage: int, parts: Iterable[Part], tries: tuple[int, ...] = TRIES) -> Ints:
        """The slots of some cases at a stage.

        End to end, going on means going on from the last stage, and leaving means leaving at any.
        """
        return _chosen(self, stage, tuple(parts), tries)

    @cached_property
    def exits(self) -> Ints:
        """For each slot, the stage at which its cases leave, `end` if they are selected, or -1."""
        _, stage, state, _ = np.unravel_index(np.arange(self.size), self.shape)
        onward = np.where(stage == self.end - 1, self.end, -1)
        return np.asarray(np.where(state < len(GOES_ON), onward, stage), np.int64)


@lru_cache(maxsize=4096)
def _chosen(slots: Slots, stage: int, parts: tuple[Part, ...], tries: tuple[int, ...]) -> Ints:
    mask = np.zeros(slots.shape, bool)
    for label, states in parts:
        labels: Any = slice(None) if label == ALL else LABELS.index(label)
        for state in states:
            at: Any = stage if stage < slots.end else -1 if state in GOES_ON else slice(None)
            mask[labels, at, STATES.index(state)] = True
    return np.flatnonzero(mask & [n in tries for n in range(slots.shape[-1])])


@dataclass(frozen=True)
class Detail:
    """Counts split further, by stratum or by sampling weight. One entry for each that has cases."""

    group: Ints
    value: NDArray[Any]
    slot: Ints
    cases: Ints


@dataclass(frozen=True)
class Counts:
    groups: Groups
    slots: Slots
    cases: Ints
    """For each group and slot."""
    attempts: Ints
    """For each group and stage of an event log, the attempts of the cases that entered it."""
    strata: Detail | None
    weights: Detail | None
    terms: list[Ints] = field(default_factory=list)
    """Each set of slots that a table has asked for, less the slots that no case is in."""
    _places: dict[bytes, int] = field(default_factory=dict)
    _sums: list[Ints] = field(default_factory=list)

    @cached_property
    def live(self) -> Bools:
        """For each slot, whether any case is in it."""
        return np.asarray(self.cases.any(axis=0))

    def term(self, stage: int, *parts: Part, tries: tuple[int, ...] = TRIES) -> int:
        """The place in `terms` of these cases' slots."""
        return self.term_of(self.slots.chosen(stage, parts, tries))

    def union(self, terms: Sequence[int]) -> int:
        """The term that adds up terms with no slot in common."""
        return self.term_of(np.sort(np.concatenate([self.terms[term] for term in terms])))

    def term_of(self, slots: Ints) -> int:
        slots = slots[self.live[slots]]
        if slots.tobytes() not in self._places:
            self._places[slots.tobytes()] = len(self.terms)
            self.terms.append(slots)
            self._sums.append(self.cases[:, slots].sum(axis=1))
        return self._places[slots.tobytes()]

    def totals(self, groups: Any, terms: Any) -> Ints:
        """The ids of these groups' sums over these terms."""
        return np.asarray(np.asarray(terms) * len(self.groups) + groups, np.int64)

    @property
    def values(self) -> Ints:
        """Every total so far, by id."""
        return np.concatenate(self._sums)

    def __getitem__(self, totals: Ints) -> Ints:
        return self.values[totals]
