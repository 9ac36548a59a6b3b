"""Changes to an input that ought not to change its decision."""

import calendar
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any, Literal

from fairpath.errors import InputError
from fairpath.matching import match_key
from fairpath.replay.options import one_of, whole
from fairpath.replay.words import Phrases
from fairpath.wording import quoted

#: Each variant of a value, after a few words that say which way it was changed.
Variants = Iterable[tuple[str, Any]]
MOST_PHRASES = 1_000

_YEAR = re.compile(
    r"(?<![\w$\u00a3\u20ac#])(?:(?<!\b[0-9]\.)|(?<=\.[0-9]\.))((?:19|20)[0-9]{2})"
    r"(?:([-/\u2013])([0-9]{2})(?![-/]?[0-9]))?(?![\w%]|[.,][0-9]{1,3}\b(?!\.[0-9]))"
)


@dataclass(frozen=True)
class Variation:
    """Varies a text, or the value in `column`."""

    name: str
    vary: Callable[[Any], Variants]
    column: str | None = None
    fitted: "Callable[[list[Any]], Variation] | None" = None
    """For a variation that must first see all the column's values."""


def swap_column(column: str, values: Iterable[Any] | Mapping[Any, Any] | None = None) -> Variation:
    """Gives the column each other value in turn: those listed, or else those that it holds.

    With a mapping, each key becomes its value, and other rows are left alone.
    """
    if values is None:
        return Variation(column, lambda _: (), column, lambda seen: swap_column(column, seen))
    if isinstance(values, Mapping):
        swaps = dict(values)
        return Variation(
            column, lambda old: [_swap(old, v) for k, v in swaps.items() if k == old], column
        )
    listed = _listed(values)
    return Variation(column, lambda old: [_swap(old, new) for new in listed], column)


def _swap(old: Any, new: Any) -> tuple[str, Any]:
    """A model that is given "1" for 1 may flip for the type alone."""
    is_retyped = isinstance(old, str) != isinstance(new, str) and old is not None
    if is_retyped and match_key(str(old)) == match_key(str(new)):
        raise InputError(
            f"It would swap {quoted(new, 30)} for the same value of another type. Give the values "
            f"as the column holds them: {type(old).__name__}."
        )
    return f"{'(empty)' if old is None else old} to {new}", new


def swap_words(words: Iterable[str] | Mapping[str, str] | Mapping[str, Iterable[str]]) -> Variation:
    """Swaps names or phrases, as whole words.

    A list exchanges each entry found with each other one. Lists by group exchange it with each
    entry of the other groups. A mapping of texts replaces every key with its value at once.
    """
    if not isinstance(words, Mapping):
        return _exchanges([(word, word) for word in _texts(words, "swap_words")])
    swaps = {old: new for old, new in words.items() if isinstance(new, str)}
    if len(swaps) < len(words):
        return _exchanges([(w, str(g)) for g in words for w in _texts(words[g], "swap_words")])
    phrases = Phrases(_texts(swaps, "swap_words"))

    def replace(text: str) -> Variants:
        found = phrases.found(text)
        way = f"{found[0]} to {swaps[found[0]]}" if len(found) == 1 else "several"
        return [(way, phrases.replace(text, swaps))]

    return Variation("words", replace)


def _exchanges(members: list[tuple[str, str]]) -> Variation:
    groups = dict(members)
    if twice := [word for word, group in members if groups[word] != group]:
        raise InputError(f"swap_words has {quoted(twice[0])} in two groups. Keep it in one.")
    if len(set(groups.values())) < 2:
        raise InputError("swap_words needs two entries, or two groups, to swap between.")
    phrases = Phrases(_texts(groups, "swap_words"))

    def exchange(text: str) -> Variants:
        found = phrases.found(text)
        for old in found:
            for new in (word for word in groups if groups[word] != groups[old]):
                way = "both ways" if new in found else f"{groups[old]} to {groups[new]}"
                yield way, phrases.replace(text, {old: new, new: old})

    return Variation("words", exchange)


def shift_years(by: int | Iterable[int], column: str | None = None) -> Variation:
    """Moves every year from 1900 to 2099 in a text, or a column of years, ages or dates."""
    shifts = [whole("shift_years", each, -200, 200) for each in _listed(by)]

    def shift(value: Any) -> Iterator[tuple[str, Any]]:
        if value is not None:
            yield from ((f"{years:+} years", _shifted(value, years)) for years in shifts)

    return Variation(column or "years", shift, column)


def _shifted(value: Any, years: int) -> Any:
    def moved(match: re.Match[str]) -> str:
        year, dash, tail = int(match[1]), match[2] or "", match[3] or ""
        # 2014-18 and 2010/11 are spans of years, and 2014-08 a month.
        is_season = dash == "/" and tail == f"{(year + 1) % 100:02}"
        if tail and (is_season or dash == "\u2013" or not 1 <= int(tail) <= 12):
            tail = f"{(int(tail) + years) % 100:02}"
        return f"{year + years}{dash}{tail}"

    if isinstance(value, str):
        return _YEAR.sub(moved, value)
    if isinstance(value, date):
        year = value.year + years
        is_gone = (value.month, value.day) == (2, 29) and not calendar.isleap(year)
        return value.replace(year=year, day=value.day - is_gone)
    if isinstance(value, Real) and not isinstance(value, bool):
        return value + years
    raise InputError(f"shift_years moves texts, numbers and dates, not {type(value).__name__}.")


def add_sentence(sentences: str | Iterable[str], at: Literal["start", "end"] = "end") -> Variation:
    """Adds each sentence in turn."""
    listed = _texts(sentences, "add_sentence")
    one_of("at", at, ["start", "end"])

    def add(text: str) -> Variants:
        return [(s, f"{s} {text}" if at == "start" else f"{text.rstrip()} {s}") for s in listed]

    return Variation("sentence", add)


def _listed(values: Any) -> list[Any]:
    """One value, or several. A set is sorted, so that every run has the same order."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    return sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)


def _texts(values: Any, user: str) -> list[str]:
    listed = _listed(values)
    if not listed or not all(isinstance(text, str) and text.strip() for text in listed):
        raise InputError(f"{user} needs one or more texts, and none may be blank.")
    if len(listed) > MOST_PHRASES:
        raise InputError(f"{user} takes up to {MOST_PHRASES:,} texts. Give it a sample of them.")
    return listed
