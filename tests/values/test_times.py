from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairpath.values.times import DAY_FIRST, MONTH_FIRST, parse_times

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def read(texts, dates=DAY_FIRST):
    return parse_times(pl.Series(texts, dtype=pl.String), dates)[0].to_list()


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%Y/%m/%d %H:%M",
        "%Y%m%d",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%Y年%m月%d日 %H:%M",
        "%d/%m/%Y %H:%M",
        "%d.%m.%Y, %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m-%d-%Y %I %p",
        "%d%b%Y:%H:%M:%S",
        "%d-%b-%Y %I.%M.%S.%f %p",
        "%A, %B %d, %Y at %I:%M%p",
        "%a, %d %b %Y %H:%M:%S %z",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S %z %Y",
    ],
)
def test_usual_spellings_are_read_as_python_reads_them(pattern):
    # A step that is no round number of any unit visits every hour, month and zone.
    step = timedelta(days=1013, hours=7, minutes=11, seconds=13, microseconds=100_003)
    zones = [timezone(timedelta(minutes=minutes)) for minutes in range(-720, 841, 15)]
    times = [datetime(1900, 1, 1, tzinfo=zone) + n * step for n, zone in enumerate(zones)]
    texts = [time.strftime(pattern) for time in [*times, datetime(9999, 12, 31, tzinfo=UTC)]]
    parsed = [datetime.strptime(text, pattern) for text in texts]
    expected = [t.replace(tzinfo=None) - (t.utcoffset() or timedelta()) for t in parsed]
    order = MONTH_FIRST if pattern.startswith("%m") else DAY_FIRST
    assert read(texts, order) == expected
    assert read([*texts, "NA", None], order) == [*expected, None, None]


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("01JAN26:10:00:00", "2026-01-01 10:00"),
        ("31/12/69", "1969-12-31"),
        ("5th of March 2026", "2026-03-05"),
        ("Sept 5 2026 12:30 a.m.", "2026-09-05 00:30"),
        ("2026-01-31 24:00:00", "2026-02-01"),
        ("2026-01-31 23:59:60", "2026-02-01"),
        ("9999-12-31 23:59:59.9999999", "9999-12-31 23:59:59.999999"),
        ("2026-01-31T10:00+01:00[Europe/Paris]", "2026-01-31 09:00"),
        ("0001-01-01", "0001-01-01"),
        ("\u0662\u0660\u0662\u0666-\u0660\u0661-\u0663\u0661", "2026-01-31"),
        *((text, None) for text in ["2026-02-30", "0000-01-01", "2026-01", "45000", "-5 1 2026"]),
        *((f"2026-01-31 {clock}", None) for clock in ["25:00", "13:00 AM", "10:00+99", "9:00 CST"]),
        ("1/99999999999999999999/2026", None),
    ],
)
def test_a_value_is_read_the_same_alone_and_among_others(text, time):
    expected = time and datetime.fromisoformat(time)
    assert read([text]) == read([text, "1 Jan 2026"])[:1] == [expected]


def test_a_pattern_reads_fractions_zones_and_years_as_python_does():
    assert read(["31012026 10:00:00.5+0100"], "%d%m%Y %H:%M:%S.%f%z") == [
        datetime(2026, 1, 31, 9, 0, 0, 500_000)
    ]
    assert read(["31/01/26"], "%d/%m/%Y") == [None]


def test_a_pattern_with_the_day_before_the_month_is_never_mixed_with_iso():
    assert read(["2026-01-02", "2026-01-31"], "%Y-%d-%m") == [datetime(2026, 2, 1), None]


PIECES = [*"-/.:, T+Z", "1", "03", "12", "31", "2026", "9999", "Jan", "pm", "10:00", "9" * 20]
ODD = st.lists(st.sampled_from(PIECES), max_size=9).map("".join)


@seeded
@given(st.lists(st.none() | st.text() | ODD, max_size=60))
def test_any_text_is_a_time_or_null_and_doubt_is_never_silent(values):
    text = pl.Series(values, dtype=pl.String)
    (by_day, clues), (by_month, _) = parse_times(text, DAY_FIRST), parse_times(text, MONTH_FIRST)
    assert len(by_day) == len(parse_times(text, "%d%m%Y")[0]) == len(text)
    assert by_day.equals(by_month) or clues & {"?", "?."}
