"""Every look inside a stage that a contract asks for."""

from fairpath.analyses.estimates import Estimates
from fairpath.analyses.inside.appeals import look_at_appeals
from fairpath.analyses.inside.measures import look_at_measure
from fairpath.analyses.inside.ranks import look_at_ranks
from fairpath.analyses.inside.reasons import look_at_reasons
from fairpath.analyses.inside.review import look_at_capacity, look_at_review
from fairpath.analyses.inside.scores import look_at_scores
from fairpath.analyses.inside.seen import Seen
from fairpath.analyses.inside.slices import look_for_slices
from fairpath.paths.trace import Paths
from fairpath.rollup.breakdown import Located

_LOOKS = {
    "score": look_at_scores,
    "rank": look_at_ranks,
    "reason": look_at_reasons,
    "review": look_at_review,
    "measure": look_at_measure,
    "appeals": look_at_appeals,
    "explore": look_for_slices,
}


def look_inside(paths: Paths, estimates: Estimates) -> Seen:
    seen = Seen(paths, estimates)
    for facet in paths.plan.facets:
        if facet.kind in _LOOKS:
            _LOOKS[facet.kind](seen, Located.of(paths, estimates.counts, facet))
    for place, step in enumerate(paths.plan.steps):
        if step.stage.capacity is not None:
            look_at_capacity(seen, place, step.stage.capacity)
    return seen
