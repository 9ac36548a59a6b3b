"""The report's sections, in order. Each module gives those that an audit has grounds for."""

from collections.abc import Callable, Iterator

from fairpath.disclosure.published import UNMASKED, Published
from fairpath.outputs.report.blocks import Report, Section
from fairpath.outputs.report.focus import Focus
from fairpath.outputs.report.sections import (
    checks,
    claim,
    crossings,
    errors,
    further,
    opening,
    path,
    quality,
    repairs,
    steps,
)

SECTIONS: tuple[Callable[[Focus], Iterator[Section]], ...] = (
    path.the_path,
    path.the_views,
    crossings.intersections,
    errors.confusion,
    checks.checks,
    steps.next_steps,
    repairs.repairs,
    quality.data_quality,
    further.adjusted,
    further.bounded,
    further.impact,
    claim.bounded_claim,
)
_IF_STOPPED = (quality.failures, quality.data_quality, claim.no_claim)


def compose(audit: Published) -> Report:
    focus = Focus(audit)
    makers = _IF_STOPPED if focus.stopped else SECTIONS
    sections = [section for make in makers for section in make(focus)]
    footer = UNMASKED
    if audit.masking:
        footer = f"Counts under {audit.masking['min_count']:,} are masked, and what reveals them."
    return Report(opening.opening(focus), sections, footer)
