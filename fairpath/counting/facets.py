"""What else a contract asks of each case.

A *facet* is a small table of its own beside the cells: the same keys, split further by a few
*probes*, such as a score or a reason. All are gathered in the one scan, and they add as cells do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby
from typing import Literal

from fairpath.contract.conditions import columns_in
from fairpath.contract.inside import Measure
from fairpath.contract.model import Contract, path_of
from fairpath.contract.stages import Match, Stage
from fairpath.matching import match_key
from fairpath.wording import inert

#: In a probe of numbers: a value that cannot be read, and a wait that has not ended.
UNREADABLE, UNFINISHED = float("inf"), float("-inf")
#: The column of a scan that holds each case's date.
DAY = "probe: day"
#: In an event log, that of its last event, which tells how fresh the log is.
LAST_DAY = "probe: last day"
#: The period of a case whose date is written, but cannot be read.
BAD_DATE = "?"
PERIOD = "period"


class Answer(IntEnum):
    """What a test says of a row. In an event log, a case takes the highest of its rows'."""

    EMPTY = 0
    NO = 1
    UNREADABLE = 2
    YES = 3


@dataclass(frozen=True)
class Probe:
    """One thing that is read of each case."""

    role: str
    kind: Literal["number", "text", "answer", "span", "period"]
    columns: tuple[str, ...]
    test: Match | None = None
    measure: Measure | None = None

    @property
    def name(self) -> str:
        """Its column in its facet's table."""
        return f"{self.kind} {self.role}"

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "span")


@dataclass(frozen=True)
class Facet:
    kind: str
    which: str
    """Tells it from others of its kind, in count files too."""
    title: str
    """What messages call it."""
    probes: tuple[Probe, ...]
    place: int | None = None
    """The stage that it looks inside."""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.which}".strip()

    @property
    def columns(self) -> list[str]:
        return [column for probe in self.probes for column in probe.columns]

    def scanned(self, probe: Probe) -> str:
        """A probe's column during a scan."""
        return f"probe: {self.name}: {probe.name}"


def _answer(role: str, test: Match) -> Probe:
    return Probe(
        role, "answer", tuple(columns_in(test.sql) if test.sql else [test.column or ""]), test
    )


def _measured(measure: Measure, contract: Contract) -> Probe:
    if not (measure.from_ and measure.to):
        return Probe("value", "number", (measure.column or measure.name,), measure=measure)
    columns = (contract.events.time,) if contract.events else (measure.from_, measure.to)
    return Probe("value", "span", columns, measure=measure)


def _in_stage(stage: Stage) -> Iterator[tuple[str, Probe]]:
    """Each probe, after the kind of facet that it belongs to."""
    if stage.score:
        yield "score", Probe("value", "number", (stage.score,))
    if stage.rank:
        yield "rank", Probe("value", "number", (stage.rank,))
    if stage.reason:
        yield "reason", Probe("reason", "text", (stage.reason,))
    if stage.recommendation:
        yield "review", _answer("recommendation", stage.recommendation)
    if stage.referral:
        yield "review", Probe("referral", "text", (stage.referral,))


def facets_of(contract: Contract) -> Iterator[Facet]:
    for place, stage in enumerate(path_of(contract)):
        for kind, found in groupby(_in_stage(stage), key=lambda each: each[0]):
            title, probes = f"the {kind} at {inert(stage.name)}", tuple(p for _, p in found)
            yield Facet(kind, str(place), title, probes, place)
    for measure in contract.measures:
        title = f"the measure {inert(measure.name)}"
        yield Facet("measure", match_key(measure.name), title, (_measured(measure, contract),))
    if appeals := contract.appeals:
        answers = _answer("filed", appeals.filed), _answer("overturned", appeals.overturned)
        yield Facet("appeals", "", "appeals", answers)
    if contract.explore:
        texts = tuple(Probe(str(n), "text", (c,)) for n, c in enumerate(contract.explore))
        yield Facet("explore", "", "explore", texts)
    dated = (Probe("start", "period", (contract.period.column,)),) if contract.period else ()
    if dated:
        yield Facet(PERIOD, "", PERIOD, dated)
    for place, column in enumerate(contract.versions):
        yield Facet(
            "version", str(place), "versions", (Probe("version", "text", (column,)), *dated)
        )
