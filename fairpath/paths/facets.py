"""Which cases each facet is about."""

import polars as pl

from fairpath.contract.inside import Measure
from fairpath.counting.events import state_name
from fairpath.counting.facets import Facet
from fairpath.counting.keys import Plan
from fairpath.counting.states import CODE
from fairpath.matching import name_key
from fairpath.paths.trace import Paths, goes_on


def place_after(measure: Measure, plan: Plan) -> int:
    """The stage that a measure's cases went on from; -1 if it is of every case."""
    names = [name_key(step.stage.name) for step in plan.steps]
    if measure.after is None:
        return -1
    return names.index(key) if (key := name_key(measure.after)) in names else len(names) - 1


def rows_about(paths: Paths, facet: Facet) -> pl.DataFrame:
    rows, measure = paths.facets[facet.name], facet.probes[0].measure
    if facet.place is not None:
        state = pl.col(state_name(facet.place))
        about = {
            "reason": state > CODE["skipped"],
            "review": state.is_in([CODE["passed"], CODE["failed"]]),
        }
        return rows.filter(about.get(facet.kind, state.is_not_null()))
    after = place_after(measure, paths.plan) if measure else -1
    return rows if after < 0 else rows.filter(goes_on(after))
