"""Whole words and phrases in a text, and their letter case."""

import re
from collections.abc import Iterable, Mapping

#: A combining accent is part of its word, though `\w` does not match it.
_LETTER = r"[\w\u0300-\u036f]"
START, END = f"(?<!{_LETTER})", f"(?!{_LETTER})"


def cased_like(model: str, word: str) -> str:
    """The word in capitals, or with a first capital, if the model is."""
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word[:1].upper() + word[1:] if model[:1].isupper() else word


class Phrases:
    """An entry in lower case matches any case. `Will` matches itself and `WILL`, not `will`."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = sorted(entries, key=lambda entry: (-len(entry), entry.islower()))
        # The empty group that ends each choice tells which one matched.
        choices = "|".join(f"{_spellings(entry)}()" for entry in self.entries)
        self.pattern = re.compile(f"{START}(?:{choices}){END}")

    def _entry(self, match: re.Match[str]) -> str:
        return self.entries[(match.lastindex or 1) - 1]

    def found(self, text: str) -> list[str]:
        return list(dict.fromkeys(map(self._entry, self.pattern.finditer(text))))

    def replace(self, text: str, swaps: Mapping[str, str]) -> str:
        """In one pass, so that nothing is swapped twice."""

        def swapped(match: re.Match[str]) -> str:
            entry = self._entry(match)
            if entry not in swaps:
                return match[0]
            return swaps[entry] if match[0] == entry else cased_like(match[0], swaps[entry])

        return self.pattern.sub(swapped, text)


def _spellings(entry: str) -> str:
    written, capitals = (r"\s+".join(map(re.escape, e.split())) for e in (entry, entry.upper()))
    return f"(?i:{written})" if entry.islower() else f"(?:{written}|{capitals})"
