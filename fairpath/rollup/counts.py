"""Every count in an audit is a *total*: one group's sum over a set of *slots*.

A slot is a label, a stage and a state. Totals have ids, so a table can say which ones each of its
figures rests on, and masking needs to know nothing else about the table.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairpath.names import ALL, END_TO_END, GOES_ON, LABELS, STATES
from fairpath.rollup.groups import Groups, Ints

#: Cases with one of these labels (or `all`), in one of these states.
Part = tuple[str, Sequence[str]]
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
        return int(np.prod(self.shape))

    @property
    def end(self) -> int:
        """The place of `end_to_end`, after the last stage."""
        return len(self.stages)

    @property
    def stage_names(self) -> list[str]:
        return [*self.stages, END_TO_END]

    def chosen(self, stage: int, parts: Iterable[Part], tries: Sequence[int] = TRIES) -> Ints:
        """The slots of some cases at a stage.

        End to end, going on means going on from the last stage, and leaving means leaving at any.
        """
        mask = np.zeros(self.shape, bool)
        for label, states in parts:
            labels: Any = slice(None) if label == ALL else LABELS.index(label)
            for state in states:
                at: Any = stage if stage < self.end else -1 if state in GOES_ON else slice(None)
                mask[labels, at, STATES.index(state)] = True
        return np.flatnonzero(mask & np.isin(np.arange(self.shape[-1]), tries))


@dataclass(frozen=True)
class Counts:
    groups: Groups
    slots: Slots
    cases: Ints
    """For each group and slot."""
    attempts: Ints
    """For each group and stage of an event log, the attempts of the cases that entered it."""
    terms: list[Ints] = field(default_factory=list)
    """Each set of slots that a table has asked for."""
    _places: dict[bytes, int] = field(default_factory=dict)
    _sums: list[Ints] = field(default_factory=list)

    def term(self, stage: int, *parts: Part, tries: Sequence[int] = TRIES) -> int:
        """The place in `terms` of these cases' slots."""
        return self._place(self.slots.chosen(stage, parts, tries))

    def union(self, terms: Iterable[int]) -> int:
        """The term that adds up terms with no slot in common."""
        slots = [np.empty(0, np.int64), *(self.terms[term] for term in terms)]
        return self._place(np.sort(np.concatenate(slots)))

    def _place(self, slots: Ints) -> int:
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
