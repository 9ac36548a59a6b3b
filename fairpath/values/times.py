"""Text as dates and times, in the usual spellings. Times with a zone become UTC.

`03/04/2026` can be read two ways: it is read in the order that the column's other values show.
"""

import re
from datetime import date
from functools import lru_cache

import polars as pl

from fairpath.matching import BLANKS

DAY_FIRST, MONTH_FIRST = "day_first", "month_first"
TIME = pl.Datetime("us")

#: Tried before the general reader, because they are common and many times faster.
_QUICK = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?$": "%Y-%m-%dT%H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$": "%Y-%m-%dT%H:%M:%S%.fZ",
}
_PARTS = (
    r"(?i)^(?<day>.{6,40}?)(?:(?:[\s,]+(?:at\s+)?|t)(?<hour>[0-9]{1,2})"
    r"(?:[:.](?<minute>[0-5][0-9])(?:[:.](?<second>[0-5][0-9](?:[.,][0-9]+)?))?)"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?"
    r"\s*(?:(?<sign>[+-])(?<zone_hour>[0-9]{1,2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")


def _date(year: str, month: str | int, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


@lru_cache(maxsize=65536)
def _readings(text: str) -> tuple[date | None, date | None]:
    """The date read day first, and read month first."""
    text = re.sub(r"(?<=[0-9])(st|nd|rd|th)\b|\bof\b", "", _WEEKDAY.sub("", text.lower()))
    if re.fullmatch(r"[0-9]{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    numbers, words = re.findall(r"[0-9]+", text), re.findall(r"[a-z]+", text)
    if not re.fullmatch(r"[0-9a-z\s,./-]+", text) or len(numbers) + len(words) != 3:
        return None, None
    if not words and len(numbers[0]) != 4:
        first, second, year = numbers
        return _date(year, second, first), _date(year, first, second)
    found = None
    if not words:
        found = _date(*numbers)
    elif len(words) == 1 and len(words[0]) >= 3:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        months = (n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(words[0]))
        found = _date(year, next(months, 0), day)
    return found, found


def _clue(text: str) -> str | None:
    by_day, by_month = _readings(text)
    if by_day == by_month:
        return None
    if by_day and by_month:
        return "?." if "." in text else "?"
    return DAY_FIRST if by_day else MONTH_FIRST


def _clock() -> pl.Expr:
    """The time since midnight, less the zone's offset; null if it is no time of day."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12)
    hour += (half == "p").fill_null(False) * 12
    zone = part("zone_hour") * 60 + part("zone_minute")
    zone *= pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + part("minute") - zone) * 60 + part("second")
    microseconds = (seconds * 1e6).round().cast(pl.Int64)
    return pl.when(part("hour") < 24).then(pl.duration(microseconds=microseconds))


def parse_times(text: pl.Series, dates: str) -> tuple[pl.Series, set[str]]:
    """Each value as a time or null, and what the values show of their order.

    `dates` is an order or a pattern. The clues are an order that some value can only be read in,
    `?` for a value that can be read in both, and `?.` for such a value written with dots.
    """
    text = text.str.strip_chars(BLANKS)
    if "%" in dates:
        read = text.str.to_datetime(dates, time_unit="us", strict=False)
        return read.dt.replace_time_zone(None), set()
    first = "".join(text.drop_nulls().head(1))
    for shape, pattern in _QUICK.items():
        if re.match(shape, first) and text.str.contains(shape).all():
            return text.str.to_datetime(pattern, time_unit="us", strict=False).cast(TIME), set()
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    days = parts["day"].unique().drop_nulls()
    chosen = [(both := _readings(day))[dates == MONTH_FIRST] or max(both, key=bool) for day in days]
    day = pl.col("day").replace_strict(days, pl.Series(chosen, dtype=pl.Date), default=None)
    times = parts.select(day.cast(TIME) + _clock()).to_series()
    return times, {clue for day in days if (clue := _clue(day))}
