"""The fixed words of contracts and tables."""

from typing import Literal, get_args

State = Literal["passed", "skipped", "failed", "withdrawn", "pending", "unknown"]
STATES: tuple[State, ...] = get_args(State)
GOES_ON = STATES[:2]
LEAVES = STATES[2:]

ALL = "all"
LABELS = ("positive", "negative", "unknown")
END_TO_END = "end_to_end"
EACH = "each"
UNKNOWN_GROUP = "(unknown)"

PlainMetric = Literal["selection_rate", "withdrawal_rate", "unknown_rate", "pass_rate", "fail_rate"]
LabelMetric = Literal[
    "base_rate",
    "true_positive_rate",
    "false_negative_rate",
    "false_positive_rate",
    "true_negative_rate",
    "precision",
    "false_discovery_rate",
    "negative_predictive_value",
    "false_omission_rate",
    "accuracy",
]
PLAIN_METRICS: tuple[str, ...] = get_args(PlainMetric)
LABEL_METRICS: tuple[str, ...] = get_args(LabelMetric)

Rule = Literal["min_ratio", "max_ratio", "max_difference", "min_value", "max_value"]
RULES: tuple[Rule, ...] = get_args(Rule)

#: From worst to best.
Verdict = Literal["breaches", "inconclusive", "meets", "not_assessable"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

#: A denominator under this is flagged `unreliable`, and is no yardstick for other groups.
RELIABLE_FROM = 30
