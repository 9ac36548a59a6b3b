"""What fairpath is timed beside. Each prints the end-to-end true positive rate of some groups.

Run in its own environment: python speed_peers.py NAME LOG
"""

import json
import sys
from collections import Counter

ATTRIBUTES = ["a0", "a1", "a2"]


def yardstick(path):
    """A bare GROUP BY over the columns that the audit reads, the id aside."""
    import duckdb

    query = "select a0, a1, a2, qualified, s0, s1, s2, s3, s4, count(*) from log group by all"
    selected, qualified = Counter(), Counter()
    for group, _, _, label, *stages, cases in (
        duckdb.read_parquet(path).query("log", query).fetchall()
    ):
        qualified[group] += cases * label
        selected[group] += cases * label * bool(stages[-1])
    return {group: selected[group] / qualified[group] for group in qualified}


def _decisions(path):
    import pandas

    log = pandas.read_parquet(path, columns=[*ATTRIBUTES, "qualified", "s4"])
    return log, log["qualified"].astype(int), log["s4"].eq(True).fillna(False).astype(int)


def fairlearn(path):
    """One decision, by the crossing of the three attributes."""
    from fairlearn.metrics import (
        MetricFrame,
        false_positive_rate,
        selection_rate,
        true_positive_rate,
    )

    log, label, decision = _decisions(path)
    metrics = {"selected": selection_rate, "tpr": true_positive_rate, "fpr": false_positive_rate}
    frame = MetricFrame(
        metrics=metrics, y_true=label, y_pred=decision, sensitive_features=log[ATTRIBUTES]
    )
    return {", ".join(group): rate for group, rate in frame.by_group["tpr"].items()}


def aequitas(path):
    """One decision, by each attribute, with no intersections."""
    from aequitas.group import Group

    log, label, decision = _decisions(path)
    table, _ = Group().get_crosstabs(
        log[ATTRIBUTES].astype(object).assign(score=decision, label_value=label)
    )
    first = table[table["attribute_name"] == "a0"]
    return dict(zip(first["attribute_value"], first["tpr"], strict=True))


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (yardstick, fairlearn, aequitas)}
    print(json.dumps(peers[sys.argv[1]](sys.argv[2])))
