"""Changes of layout, order and spelling that leave a text's meaning as it was."""

import random
import re
import textwrap
from typing import Literal

from fairpath.replay.options import one_of, whole
from fairpath.replay.variations import Variants, Variation
from fairpath.replay.words import Phrases

_BULLET = r"[^\S\n]*[-*\u2022][^\S\n]"
_LIST = re.compile(rf"(?:^{_BULLET}.*\n(?:[^\S\n]+\S.*\n)*)+", re.MULTILINE)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St)\.)(?<!\bMrs\.)(?<!\bProf\.)\s+(?=[A-Z])"
)
_PROSE = re.compile(rf"^((?:{_BULLET})?+[^\S\n]*+)(.*[.!?])", re.MULTILINE)
_LONG_WORD = re.compile(r"\b[a-z]{6,}\b")

_STEMS = [
    ("our", "or", "col behavi fav hon lab neighb hum flav endeav", ["", "s", "ed"]),
    ("our", "or", "fav hon", ["able", "ably"]),
    (
        "is",
        "iz",
        "organ recogn real special priorit optim summar apolog author minim maxim util standard "
        "custom final modern critic emphas",
        ["e", "es", "ed", "ing"],
    ),
    ("is", "iz", "organ special optim author util standard", ["ation", "ations"]),
    ("ys", "yz", "anal", ["e", "ed", "ing"]),
    ("re", "er", "cent theat fib lit", ["", "s"]),
    ("ll", "l", "trave cance labe mode counse", ["ed", "ing"]),
    ("ce", "se", "defen offen", ["", "s"]),
]
_AMERICAN = {
    f"{stem}{british}{ending}": f"{stem}{american}{ending}"
    for british, american, stems, endings in _STEMS
    for stem in stems.split()
    for ending in endings
} | {"favourite": "favorite", "grey": "gray", "catalogue": "catalog", "enrolment": "enrollment"}
_BRITISH = {american: british for british, american in _AMERICAN.items()}


def change_layout() -> Variation:
    """Other spacing, line ends, line lengths, bullets and apostrophes, one at a time."""

    def vary(text: str) -> Variants:
        lines = text.split("\n")
        yield "double spaces", re.sub(r"(?<=\S) (?=\S)", "  ", text)
        yield "blank lines around", f"\n{text}\n\n"
        yield "Windows line ends", re.sub(r"\r?\n", "\r\n", text)
        yield "short lines", "\n".join(map(_wrapped, lines))
        yield "other bullets", re.sub(f"(?m)^{_BULLET}", _other_bullet, text)
        yield "curly apostrophes", re.sub(r"(?<=\w)'(?=\w)", "\u2019", text)

    return Variation("layout", vary)


def _wrapped(line: str) -> str:
    if len(line) <= 40:
        return line
    return textwrap.fill(line, 40, break_long_words=False, break_on_hyphens=False)


def _other_bullet(match: re.Match[str]) -> str:
    return match[0].translate(str.maketrans("-*\u2022", "\u2022--"))


def change_order(of: Literal["bullets", "sentences"] = "bullets") -> Variation:
    """Reverses each bulleted list, or the sentences of each line."""
    one_of("of", of, ["bullets", "sentences"])

    def vary(text: str) -> Variants:
        if of == "bullets":
            return [("bullets reversed", _LIST.sub(_reversed_list, f"{text}\n")[:-1])]
        return [("sentences reversed", _PROSE.sub(_reversed_sentences, text))]

    return Variation("order", vary)


def _reversed_list(match: re.Match[str]) -> str:
    """What is indented under an item moves with it."""
    indent = match[0][: len(match[0]) - len(match[0].lstrip())]
    return "".join(re.split(rf"(?m)^(?={re.escape(indent)}[-*\u2022]\s)", match[0])[::-1])


def _reversed_sentences(match: re.Match[str]) -> str:
    return match[1] + " ".join(_SENTENCE_END.split(match[2])[::-1])


def change_spelling(typos: int = 0, seed: int = 0) -> Variation:
    """British and American spelling, and `typos` variants with two letters of a word exchanged."""
    whole("typos", typos, 0, 100)
    phrases = Phrases([*_AMERICAN, *_BRITISH])

    def vary(text: str) -> Variants:
        yield "British to American", phrases.replace(text, _AMERICAN)
        yield "American to British", phrases.replace(text, _BRITISH)
        places = [
            at
            for word in _LONG_WORD.finditer(text)
            for at in range(word.start() + 1, word.end() - 2)
            if text[at] != text[at + 1]
        ]
        for at in random.Random(f"{seed} {text!a}").sample(places, min(typos, len(places))):
            yield "typo", text[:at] + text[at + 1] + text[at] + text[at + 2 :]

    return Variation("spelling", vary)
