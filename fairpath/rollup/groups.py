"""The groups of every grouping, in the order that tables show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpath.contract.model import Grouping
from fairpath.names import ALL
from fairpath.paths.groups import Grouped

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

ROLLED_UP = -1
NO_GROUP = -1


@dataclass(frozen=True)
class Groups:
    attributes: Sequence[Grouped]
    groupings: Sequence[Grouping]
    codes: Ints
    """For each group and attribute, the value's place in `Grouped.sizes`, or ROLLED_UP."""
    grouping: Ints
    """For each group, its place in `groupings`. Group 0 is everyone."""
    sizes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def keys(self) -> pl.DataFrame:
        """The key columns of each group."""
        values = {
            f"by_{grouped.name}": pl.Series([*grouped.sizes, None], dtype=pl.String).gather(codes)
            for grouped, codes in zip(self.attributes, self.codes.T, strict=True)
        }
        titles = [", ".join(self.attributes[a].name for a in g) or ALL for g in self.groupings]
        named = pl.concat_str(pl.all(), separator=", ", ignore_nulls=True).replace("", ALL)
        return pl.DataFrame(values).select(
            pl.Series("grouped_by", titles).gather(self.grouping),
            named.alias("group_name"),
            pl.all(),
        )

    def names(self, groups: Ints) -> pl.Series:
        """Null for NO_GROUP."""
        return self.keys["group_name"].gather(groups).scatter(np.flatnonzero(groups < 0), None)

    @cached_property
    def known(self) -> Bools:
        """Whether a group is neither everyone, nor holds `(unknown)`."""
        counts = np.array([len(grouped.known) for grouped in self.attributes])
        return np.asarray((self.codes < counts).all(axis=1) & (self.grouping > 0))

    def members(self, grouping: Grouping) -> Ints:
        return np.flatnonzero(self.grouping == self.groupings.index(grouping))

    @cached_property
    def reference(self) -> Ints:
        """For each group, the reference of its grouping, or NO_GROUP."""
        named = [list(a.sizes).index(a.reference) if a.reference else -2 for a in self.attributes]
        found = np.full(len(self), NO_GROUP)
        for grouping in self.groupings:
            members = self.members(grouping)
            known = members[self.known[members]]
            combined = known[(self.codes[known] == named)[:, list(grouping)].all(axis=1)]
            if len(known):
                ranked = zip(-self.sizes[known], self.names(known), known, strict=True)
                found[members] = combined[0] if len(combined) else min(ranked)[2]
        return found

    @cached_property
    def others(self) -> Ints:
        """The groups that have a reference other than themselves."""
        return np.flatnonzero((self.reference >= 0) & (self.reference != np.arange(len(self))))
