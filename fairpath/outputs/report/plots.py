"""The report's charts, as Altair objects."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from fairpath.analyses.definitions import GOING_ON
from fairpath.disclosure.published import Published
from fairpath.errors import InputError
from fairpath.matching import match_key, name_key
from fairpath.names import ALL, END_TO_END
from fairpath.outputs.gaps import gap_between
from fairpath.outputs.report.blocks import Chart
from fairpath.outputs.report.charts.gaps import against_references, usual_comparison
from fairpath.outputs.report.charts.heatmap import crossings, heatmap
from fairpath.outputs.report.charts.marks import GREY, untagged
from fairpath.outputs.report.charts.path import path_chart
from fairpath.outputs.report.charts.waterfall import waterfall
from fairpath.outputs.report.focus import Focus
from fairpath.wording import quoted, suggestion

if TYPE_CHECKING:
    import altair as alt

Names = str | Sequence[str]


class Plots:
    """Charts of published figures. With no options, each is the one in the report.

    `by` names an attribute, or several for an intersection. `within` gives the value of each of
    the contract's `within` columns. `label` is `all`, `positive` or `negative`.
    """

    def __init__(self, audit: Published) -> None:
        self._focus = Focus(audit)

    def __repr__(self) -> str:
        return "<fairpath charts: path(), ledger(), gaps(), heatmap()>"

    def path(
        self, *, by: Names | None = None, label: str | None = None, within: Names | None = None
    ) -> "alt.LayerChart":
        """Each group's share that is still on the path, stage by stage."""
        if self._focus.weighted and label not in (None, ALL):
            raise InputError("With weighted labels the path is drawn for all cases. Omit `label`.")
        group = self._nearest(self._groups(by, within))
        return _as_altair(path_chart(self._focus, group, self._label(label)))

    def ledger(
        self,
        group: str | None = None,
        *,
        against: str | None = None,
        by: Names | None = None,
        label: str | None = None,
        within: Names | None = None,
    ) -> "alt.LayerChart":
        """The people that a group loses or gains at each stage, against the reference."""
        focus, groups = self._focus, self._groups(by, within)
        reader, told = focus.reader, focus.gap
        worse = self._nearest(groups) if group is None else self._named(groups, group)
        peers = focus.peers(worse, self._label(label))
        if against is not None:
            better = self._named(groups.filter(block=reader.block[worse]), against)
        elif told and group is None and worse == told.worse:
            better = told.better
        else:
            better = next((place for place in peers if reader.is_reference[place]), worse)
        if group is None and worse == better:
            worse = next((p for p in peers if p != better and reader.known[p]), worse)
        if worse == better:
            raise InputError("A ledger needs two groups. Name another with `against`.")
        gap = gap_between(reader, worse, better, self._label(label), reader.end)
        return _as_altair(waterfall(focus, gap))

    def gaps(
        self,
        metric: str | None = None,
        *,
        stage: str | None = None,
        by: Names | None = None,
        within: Names | None = None,
    ) -> "alt.LayerChart":
        """Each group's ratio to its reference, with its interval and the check's threshold."""
        usual = usual_comparison(self._focus) if metric is None else (metric, END_TO_END)
        metric, stage = self._measure(usual[0], stage or usual[1])
        rows = self._focus.rows("gaps", metric=metric, stage=stage).filter(
            pl.col("place").is_in(self._groups(by, within)["place"].to_list()), "known"
        )
        if (rows := rows if by else rows.filter(width=1)).is_empty():
            raise InputError("There are no two known groups to compare.")
        return _as_altair(against_references(self._focus, rows, metric, stage))

    def heatmap(
        self,
        metric: str | None = None,
        *,
        stage: str = END_TO_END,
        by: Sequence[str] | None = None,
        within: Names | None = None,
    ) -> "alt.LayerChart":
        """A rate for each crossing of two attributes."""
        metric, stage = self._measure(metric or GOING_ON[self._focus.label], stage)
        blocks = set(self._groups(by, within)["block"])
        for rows in crossings(self._focus, metric, stage):
            if rows["block"][0] in blocks:
                return _as_altair(heatmap(self._focus, rows, metric, stage))
        raise InputError("A heat map needs two attributes that the audit's `intersections` cross.")

    def _groups(self, by: Names | None, within: Names | None) -> pl.DataFrame:
        groups, contract = self._focus.groups.filter(pl.col("width") > 0), self._focus.contract
        if by is not None:
            names = {_one_of(name, list(contract.groups), "attribute") for name in _listed(by)}
            groups = groups.filter(
                pl.selectors.by_name(f"by_{name}").is_not_null() == (name in names)
                for name in contract.groups
            )
        if within is not None:
            if len(values := _listed(within)) != len(contract.within):
                raise InputError("`within` takes one value for each `within` of the contract.")
            for name, value in zip(contract.within, values, strict=True):
                column = groups[f"within_{name}"]
                known = column.unique(maintain_order=True).to_list()
                groups = groups.filter(column == _one_of(value, known, "part"))
        if groups.is_empty():
            raise InputError("The audit has no such grouping. Add it to `intersections`.")
        return groups

    def _nearest(self, groups: pl.DataFrame) -> int:
        """The story's group, or else the first in its part of the audit, or else the first."""
        lead = self._focus.groups.row(self._focus.lead, named=True)
        far = pl.col("place") != lead["place"], pl.col("part") != lead["part"]
        return int(groups.sort(*far, maintain_order=True)["place"][0])

    def _named(self, groups: pl.DataFrame, name: str) -> int:
        names = groups["group_name"].unique(maintain_order=True).to_list()
        groups = groups.filter(group_name=_one_of(name, names, "group"))
        if groups.height > 1:
            raise InputError(f"Several groups are named {quoted(name)}. Give `by` or `within`.")
        return int(groups["place"][0])

    def _label(self, label: str | None) -> str:
        labels = list(GOING_ON) if self._focus.contract.label else [ALL]
        return self._focus.label if label is None else _one_of(label, labels, "label")

    def _measure(self, metric: str, stage: str) -> tuple[str, str]:
        table = self._focus.audit.metrics
        metric = _one_of(metric, table["metric"].unique(maintain_order=True).to_list(), "metric")
        stages = table.filter(metric=metric)["stage"].unique(maintain_order=True).to_list()
        return metric, _one_of(stage, stages, "stage")


def _listed(names: Names) -> list[str]:
    return list(names) if isinstance(names, list | tuple) else [str(names)]


def _one_of(given: object, valid: list[str], kind: str) -> str:
    for key in (str, name_key, match_key):
        for name in valid:
            if key(name) == key(str(given)):
                return name
    raise InputError(f"The audit has no {kind} {quoted(given)}. {suggestion(str(given), valid)}")


def _as_altair(chart: Chart) -> "alt.LayerChart":
    import altair as alt

    title = {
        "text": untagged(chart.title),
        "subtitle": textwrap.wrap(untagged(chart.caption), 78),
        "subtitleColor": GREY,
        "anchor": "start",
        "offset": 12,
    }
    fitted = {"title": title, "padding": 8, "autosize": {"type": "pad"}}
    return alt.LayerChart.from_dict({**chart.spec, **fitted})
