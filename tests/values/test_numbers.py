from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairpath.values.numbers import number_clues, parse_numbers

seeded = settings(derandomize=True, deadline=None, max_examples=30)


def read(text, mark):
    return parse_numbers(pl.Series([text]), mark)[0]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("0,123", 0.123),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1.234.567", 1234567),
        ("12,34,567", 1234567),
        ("1 234,567", 1234.567),
        ("1'234.50", 1234.5),
        ("-$5", -5),
        ("$-5", -5),
        ("($5.50)", -5.5),
        ("5,50 €", 5.5),
        ("5-", -5),
        ("5,-", 5),
        ("\u22125", -5),
        ("1.234E+03", 1234),
        ("1,5e3", 1500),
        ("\u0661\u0662", 12),
        ("\uff11\uff0e\uff15", 1.5),
        *((text, None) for text in ["1$2", "1,2,3", "1.23.456", "12%", "1_000", "0x10", "NaN"]),
        *((text, None) for text in ["", "-", ",", "2²", "5-9", "2026-01-31", "(-5)", ">74"]),
    ],
)
def test_a_spelling_with_one_reading_ignores_the_decimal_mark(text, number):
    assert read(text, ".") == read(text, ",") == number


@pytest.mark.parametrize(
    ("text", "point", "comma", "clue"),
    [("1.234", 1.234, 1234, "?."), ("1,234", 1234, 1.234, "?,"), ("$1,200", 1200, 1.2, "?,")],
)
def test_a_spelling_with_two_readings_follows_the_mark_and_says_so(text, point, comma, clue):
    assert (read(text, "."), read(text, ",")) == (point, comma)
    assert number_clues(pl.Series([text])) == {clue}


@seeded
@given(
    st.lists(st.tuples(st.integers(-(10**12), 10**12), st.integers(0, 4)), min_size=1),
    st.sampled_from([".", ".,", ". ", ".'", ",", ",.", ",\u202f"]),
    st.sampled_from(["{}", "£{}", "{} €", " {} "]),
)
def test_written_decimals_are_read_back(parts, marks, form):
    numbers = [Decimal(digits).scaleb(-places) for digits, places in parts]
    local = str.maketrans({".": marks[0], ",": marks[1:]})
    text = pl.Series([form.format(f"{number:,f}".translate(local)) for number in numbers])
    assert parse_numbers(text, marks[0]).to_list() == list(map(float, numbers))
    assert number_clues(text) & {".", ","} <= {marks[0]}


@seeded
@given(st.lists(st.none() | st.text() | st.text("0123456789.,-+e$() ", max_size=7), max_size=40))
def test_any_text_is_a_number_or_null_and_doubt_is_never_silent(values):
    text = pl.Series(values, dtype=pl.String)
    point, comma = parse_numbers(text, "."), parse_numbers(text, ",")
    assert len(point) == len(text)
    assert not point.is_nan().any()
    assert point.equals(comma) == (not number_clues(text) & {"?.", "?,"})
