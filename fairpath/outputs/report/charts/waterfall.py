"""One gap's ledger, as a waterfall in people."""

import numpy as np

from fairpath.outputs.gaps import Gap
from fairpath.outputs.report import cells
from fairpath.outputs.report.blocks import Chart, Grid, Row
from fairpath.outputs.report.charts import marks
from fairpath.outputs.report.charts.marks import LINE, Spec, field, given, layer, middle, texts
from fairpath.outputs.report.focus import Focus
from fairpath.wording import percent

_RIGHT = 74


def waterfall(focus: Focus, gap: Gap) -> Chart:
    reader = focus.reader
    worse, better = reader.name(gap.worse), reader.name(gap.better)
    stages = [cells.stage_name(stage) for stage in reader.stages]
    absent = cells.MASKED if gap.hidden.any() else cells.NONE
    people = [absent if np.isnan(n) else cells.signed(n) for n in gap.people]
    rows = [
        [
            stage,
            *(
                percent(rate) if np.isfinite(rate) else cells.MASKED if hidden else cells.NONE
                for rate, hidden in zip(gap.rates[:, at], gap.hidden[:, at], strict=True)
            ),
            cells.ratio(gap.ratio[at], gap.low[at], gap.high[at]),
            people[at],
        ]
        for at, stage in enumerate(stages)
    ]
    outcome = "are selected" if reader.burden else "reach the end"
    caption = (
        f"{focus.among(gap.label)}, how many more (+) or fewer (-) of {worse} {outcome} than "
        f"at the rates for {better}."
    )
    if np.isnan(gap.people).any():
        caption += " Some figures cannot be shown, so the stages do not add up."
    columns = ["Stage", worse, better, f"Ratio ({focus.interval})", "People"]
    return Chart(
        f"The ledger: {worse} against {better}",
        caption,
        "A hollow bar is within chance.",
        _spec(gap, stages, people, reader.burden),
        Grid("The ledger", columns, rows, range(1, 5), shown=len(rows)),
    )


def _spec(gap: Gap, stages: list[str], people: list[str], burden: bool) -> Spec:
    ends = np.append(np.nancumsum(gap.people[:-1]), gap.people[-1])
    bars: list[Row] = []
    for at in np.flatnonzero(np.isfinite(gap.people)).tolist():
        sure = gap.low[at] > 1 or gap.high[at] < 1
        colour = marks.WORSE if (gap.people[at] > 0) == burden else marks.BETTER
        bars.append(
            {
                "from": float(ends[at] - gap.people[at]),
                "to": float(ends[at]),
                "y": middle(at) - 9,
                "y2": middle(at) + 9,
                "fill": colour if sure else marks.PAPER,
                "edge": colour if sure else marks.GREY,
                "next": middle(min(at + 1, len(stages) - 1)) - 9,
            }
        )
    reach = [0, *(bar[end] for bar in bars for end in ("from", "to"))]
    room = max(max(reach) - min(reach), 4) / 25
    scale = {"domain": [min(reach) - room, max(reach) + room], "nice": False}
    axis = {"tickCount": 4, "format": ",d", "tickMinStep": 1}
    start, end, height = field("from", scale, axis), field("to", scale, axis), len(stages) * LINE
    box = {"x": start, "x2": {"field": "to"}, "y": field("y"), "y2": {"field": "y2"}}
    links = [bar for bar in bars if bar["next"] > bar["y2"]]
    left = marks.room_for(stages, 164)
    right = marks.WIDTH - left - 4
    names = [{"x": -8, "y": middle(at), "text": stage} for at, stage in enumerate(stages)]
    figures = [{"x": right, "y": middle(at), "text": n} for at, n in enumerate(people)]
    layers = [
        layer([{"to": 0}], "rule", {"x": end}, color=marks.GREY),
        layer(links, "rule", {"x": end, "y": field("y2"), "y2": {"field": "next"}}, opacity=0.4),
        layer(bars, "rect", box | {"fill": given("fill"), "stroke": given("edge")}),
        texts(names[:-1] + figures[:-1], align="right", limit=left - 10),
        texts(names[-1:] + figures[-1:], align="right", fontWeight="bold"),
    ]
    return marks.chart(layers, height=height, left=left, right=_RIGHT)
