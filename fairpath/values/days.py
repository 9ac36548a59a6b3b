"""The ways in which one written day can be read, and what it shows of its column's habits."""

import re
from datetime import date
from functools import lru_cache

#: Orders. As clues, they say that some value can be read in that order only.
DAY_FIRST, MONTH_FIRST = "day_first", "month_first"
#: Clues that a value can be read in both orders: `03/04/2026`, and with dots `03.04.2026`.
EITHER, EITHER_DOTTED = "?", "?."
#: Clues that a value such as `26-01-31` may start with its year, or cannot.
MAYBE_YEAR_FIRST, YEAR_LAST = "?year first", "year last"
#: The clue of a two-digit year that is as likely a birth in the 1900s as a term in the 2000s.
EITHER_CENTURY = "?century"

_DOUBTFUL_YEARS = range(2040, 2069)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_THREE_PARTS = re.compile(r"[0-9a-z][0-9a-z\s,./-]*[0-9a-z][.,\s]*")


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


@lru_cache(maxsize=65536)
def readings(text: str) -> tuple[date | None, date | None]:
    """The date read day first, and read month first."""
    text = re.sub(r"(?<=[0-9])(st|nd|rd|th)\b|\bof\b", "", _WEEKDAY.sub("", text.lower()))
    if re.fullmatch(r"[0-9]{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    numbers, words = re.findall(r"[0-9]+", text), re.findall(r"[a-z]+", text)
    if not _THREE_PARTS.fullmatch(text) or len(numbers) + len(words) != 3:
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
        found = _date(year, str(next(months, 0)), day)
    return found, found


@lru_cache(maxsize=65536)
def clues_in(text: str) -> frozenset[str]:
    by_day, by_month = readings(text)
    clues = set()
    if by_day and by_month and by_day != by_month:
        clues.add(EITHER_DOTTED if "." in text else EITHER)
    elif by_day != by_month:
        clues.add(DAY_FIRST if by_day else MONTH_FIRST)
    if (day := by_day or by_month) and not re.search("[0-9]{4}", text):
        if day.year in _DOUBTFUL_YEARS:
            clues.add(EITHER_CENTURY)
        if re.fullmatch("[0-9]{2}-[0-9]{2}-[0-9]{2}", text):
            clues.add(MAYBE_YEAR_FIRST if _date(*text.split("-")) else YEAR_LAST)
    return frozenset(clues)
