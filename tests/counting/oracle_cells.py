"""How the oracle reads one cell: spellings, tests and the state that they give."""

import math
import re

LATER = ("skipped", "withdrawn", "pending", "failed")
YES, NO = {"1", "t", "yes", "y"}, {"0", "f", "no", "n"}
NA_WORDS = {"na", "n/a", "null", "none"}
BOUNDS = {
    "at_least": lambda value, bound: value >= bound,
    "above": lambda value, bound: value > bound,
    "at_most": lambda value, bound: value <= bound,
    "below": lambda value, bound: value < bound,
}
EMPTY, UNEXPECTED = "empty", "unexpected"


def fold(value):
    """The one spelling that all spellings of a value share, or None if it is empty."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    text = str(value).strip().lower()
    if re.fullmatch(r"-?(0|[1-9]\d*)\.\d+", text):
        text = text.rstrip("0").rstrip(".")
    return {"true": "1", "false": "0", "": None}.get(text, text)


def number(value):
    try:
        return float(fold(value))
    except (TypeError, ValueError):
        return None


def listed(value):
    return value if isinstance(value, list) else [value]


def cell(row, column):
    return next(value for name, value in row.items() if fold(name) == fold(column))


def yes_no(value):
    text = fold(value)
    if text is None or text in NA_WORDS:
        return EMPTY
    return True if text in YES else False if text in NO else UNEXPECTED


def run_test(test, row, column, sql):
    """True, False, EMPTY or UNEXPECTED. No test at all reads a yes/no column."""
    if isinstance(test, dict) and "sql" in test:
        answer = sql[test["sql"]](row)
        return EMPTY if answer is None else answer
    if isinstance(test, dict):
        column = test.get("column", column)
        test = test.get("is", {key: test[key] for key in test if key in BOUNDS} or None)
    value = cell(row, column)
    if test is None:
        return yes_no(value)
    if test == "present":
        return fold(value) is not None
    if fold(value) is None:
        return EMPTY
    if isinstance(test, dict):
        if fold(value) in NA_WORDS:
            return EMPTY
        if number(value) is None:
            return UNEXPECTED
        return all(BOUNDS[key](number(value), bound) for key, bound in test.items())
    wanted = [fold(each) for each in listed(test)]
    if fold(value) in wanted:
        return True
    if fold(value) in NA_WORDS and all(w in YES | NO or number(w) is not None for w in wanted):
        return EMPTY
    return False


def read_state(stage, row, column, sql):
    """A state, EMPTY or UNEXPECTED."""
    passed = run_test(stage.get("passed"), row, column, sql)
    if passed is True:
        return "passed"
    others = {state: run_test(stage[state], row, column, sql) for state in LATER if state in stage}
    for state, answer in others.items():
        if answer is True:
            return UNEXPECTED if state == "failed" and UNEXPECTED in others.values() else state
    if UNEXPECTED in (passed, *others.values()):
        return UNEXPECTED
    if passed == EMPTY:
        return EMPTY
    if stage.get("passed") == "present":
        return stage.get("empty", "failed")
    return UNEXPECTED if "failed" in stage else "failed"
