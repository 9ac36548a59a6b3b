import polars as pl

import fairpath as fp
from fairpath.synthetic import Process, Stage


def summary(columns, *kinds, **keys):
    log = pl.DataFrame(kinds, ["n", *columns], orient="row", infer_schema_length=None)
    stages = [name for name in columns if name not in ("g", "y", "k")]
    return fp.audit(log, **{"count": "n", "groups": ["g"], "stages": stages} | keys).summary()


def test_the_first_line_says_who_where_how_many_and_how_surely():
    kinds = [
        (100, "A", 0, None),
        (450, "A", 1, 0),
        (450, "A", 1, 1),
        (300, "B", 0, None),
        (150, "B", 1, 0),
        (150, "B", 1, 1),
    ]
    assert summary(["g", "upload", "offer"], *kinds).splitlines()[0] == (
        "B (g) gets through at 0.56 of the rate for A (0.48 to 0.65): 120 fewer people. "
        "All of the gap opens at upload."
    )


def test_the_reference_can_be_the_one_that_is_worse_off():
    text = summary("gs", (300, "A", 1), (700, "A", 0), (300, "B", 1), (200, "B", 0))
    assert text.startswith("A (g) gets through at 0.50 of the rate for B")
    assert "300 fewer people" in text


def test_with_a_burden_the_group_that_is_selected_more_is_worse_off():
    text = summary(
        "gs", (100, "A", 1), (900, "A", 0), (100, "B", 1), (400, "B", 0), selection_is="burden"
    )
    assert text.startswith("B (g) is selected at 2.00 times the rate for A")
    assert "50 more people" in text


def test_a_gap_between_two_groups_either_side_of_the_reference_is_found():
    kinds = [(20, "R", 1), (20, "R", 0), (220, "A", 1), (180, "A", 0), (160, "B", 1), (240, "B", 0)]
    assert summary("gs", *kinds, groups={"g": {"reference": "R"}}).startswith(
        "B (g) gets through at 0.73 of the rate for A"
    )


def test_a_good_total_does_not_hide_a_bad_stage():
    kinds = [
        (500, "A", 0, None),
        (250, "A", 1, 0),
        (250, "A", 1, 1),
        (750, "B", 0, None),
        (250, "B", 1, 1),
        (10, "B", 1, 0),
    ]
    first = summary(["g", "exam", "offer"], *kinds).splitlines()[0]
    assert "gets through the stage" in first
    assert first.endswith("End to end, no gap stands out from chance.")


def test_an_equal_process_seldom_has_a_headline():
    process = Process(
        {"g": dict.fromkeys("ABCDEF", 1), "h": dict.fromkeys("XY", 1)},
        [Stage("s", 0.7, 0.3), Stage("t", 0.5, 0.5)],
    )
    texts = [
        fp.audit(process.sample(6000, seed=n), process.contract()).summary(unmasked=True)
        for n in range(12)
    ]
    assert sum(text.startswith("No gap stands out from chance") for text in texts) >= 10


def test_withdrawals_are_told_apart_from_refusals():
    kinds = [
        (500, "A", "yes"),
        (500, "A", "no"),
        (300, "B", "yes"),
        (300, "B", "no"),
        (400, "B", "left"),
    ]
    text = summary("gs", *kinds, stages=[{"name": "s", "withdrawn": ["left"]}])
    assert "withdrawals make up 400 people (200%). Among decided cases the ratio is 1.00" in text


def test_labels_that_exist_only_for_the_approved_do_not_make_the_headline():
    kinds = [
        (500, "A", 1, 1),
        (100, "A", 0, 1),
        (400, "A", None, 0),
        (250, "B", 1, 1),
        (50, "B", 0, 1),
        (700, "B", None, 0),
    ]
    first, second, *_ = summary("gys", *kinds, label="y").splitlines()
    assert first.startswith("B (g) gets through at 0.50")
    assert second.endswith("leave the ratio anywhere from 0.26 to 1.80.")


def test_a_gap_that_turns_round_within_strata_is_shown_both_ways():
    kinds = [
        (720, "A", "easy", 1),
        (180, "A", "easy", 0),
        (10, "A", "hard", 1),
        (90, "A", "hard", 0),
    ]
    kinds += [
        (90, "B", "easy", 1),
        (10, "B", "easy", 0),
        (160, "B", "hard", 1),
        (640, "B", "hard", 0),
    ]
    assert "which points the other way" in summary("gks", *kinds, strata=["k"])
    assert "(g, within k " in summary("gks", *[(3 * n, *rest) for n, *rest in kinds], within=["k"])


def test_a_group_that_every_check_excludes_is_no_yardstick():
    kinds = [
        (500, "A", 1),
        (500, "A", 0),
        (400, "B", 1),
        (400, "B", 0),
        (290, "Joint", 1),
        (10, "Joint", 0),
    ]
    check = {"name": "c", "metric": "selection_rate", "min_ratio": 0.8, "exclude": {"g": "joint"}}
    assert summary("gs", *kinds, checks=[check]).startswith("No gap stands out")


def test_users_text_stays_text_on_a_terminal():
    hostile = "[/red]\x1b[2J\u202e" + "x" * 500
    text = summary(
        "gs",
        (500, "A", 1),
        (500, "A", 0),
        (100, hostile, 1),
        (400, hostile, 0),
        name="\x1b]0;t\x07",
    )
    assert "[/red]\\x1b[2J\\u202e" in text
    assert not set(text) & set("\x1b\x07\u202e")
    assert max(map(len, text.splitlines())) < 250
