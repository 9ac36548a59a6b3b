"""Whether `her` or `his` stands before a noun, told from the words on either side."""

import re
from itertools import dropwhile, pairwise

from fairpath.replay import lexicon
from fairpath.replay.lexicon import NO_NOUN

_NEXT = re.compile(
    r"""(?:[^\S\n]++\n?|\r?\n)[^\S\n]*["'\u201c\u2018*_$\u00a3\u20ac#]*(\w+(?:['\u2019-]\w+)*)"""
)
_LAST = re.compile(r"(\w+)\s+$")
_EITHER = re.compile(r"(?:\s*/\s*|\s+(?:or|and)\s+)(his|her)\b", re.IGNORECASE)
_JOINT = re.compile(r",|\s+(?:and|but)\b")
_CONTRACTED = re.compile(r"'(s|d|ll|re|ve|m)$")
_ASIDE = re.compile(r" \([^()\n]{1,40}\)(?= [a-z])")
_ADJECTIVE_ENDINGS = ("able", "ible", "ous", "ful", "less", "ive")
_REACH = 6


def is_possessive(word: re.Match[str]) -> bool:
    """True in "her manager" and "his manager"; false in "thanked her" and "it is his"."""
    text, own, at = word.string, word[0].lower(), word.end()
    if (either := _EITHER.match(text, at)) and either[1].lower() != own:
        at = either.end()  # "his or her manager"
    if aside := _ASIDE.match(text, at):
        at = aside.end()  # "her (unpaid) work"
    last = _LAST.search(text[max(0, word.start() - 30) : word.start()])
    previous = last[1].lower() if last else ""
    following = _following(text, at, joined=previous not in lexicon.JUDGING)
    first, second = [*following, "", ""][:2]
    if not first:
        return False
    if first in NO_NOUN:
        # "His inside knowledge" and "her every move", but "saw her every day".
        leads_on = bool(second) and second not in NO_NOUN and second not in lexicon.TIMES
        may_lead = first in ("inside", "outside", "off", "above") and own == "his"
        is_each = first == "every" and (own == "his" or previous not in lexicon.GIVING)
        return leads_on and (may_lead or is_each or second == "average")
    if own == "his":  # but "a friend of his told me"
        is_verb = previous == "of" and _is_past(first)
        return not (is_verb and second in lexicon.OBJECT_PRONOUNS | lexicon.ARTICLES | {"our"})
    if following[0] == "best" and previous not in lexicon.SUITING:
        return True
    signs = (_has_no_noun, _is_before_verb, _is_before_time, _is_before_second_object)
    return not any(sign(previous, [*following, "", ""]) for sign in signs)


def _following(text: str, at: int, joined: bool) -> list[str]:
    """The words up to the next mark. If `joined`, a list of adjectives is read to its end."""
    words: list[str] = []
    while len(words) < _REACH:
        found = _NEXT.match(text, at)
        if joined and words and _is_modifier(words[-1]) and (joint := _JOINT.match(text, at)):
            beyond = _NEXT.match(text, joint.end())
            found = beyond if beyond and beyond[1].lower() in lexicon.ADJECTIVES else found
        if not found:
            break
        words.append(_CONTRACTED.sub("", found[1].lower().replace("\u2019", "'")))
        at = found.end()
    return words


def _has_no_noun(previous: str, words: list[str]) -> bool:
    """As in "know her very well", "kept her informed" and "find her approachable"."""
    endings = _ADJECTIVE_ENDINGS if previous in lexicon.JUDGING else ()
    rest = next(word for word in words if not _is_modifier(word, endings))
    return not rest or rest in NO_NOUN or words[:2] == ["one", "of"]


def _is_before_verb(previous: str, words: list[str]) -> bool:
    """As in "let her go", "saw her chair a meeting" and "all who know her trust her"."""
    first, second, third = words[:3]
    if any(previous in before and first in after for before, after in lexicon.OBJECT_BETWEEN):
        return True
    if previous in lexicon.WATCHING:
        is_working = first == "work" and second in ("under", "with", "hard")
        return is_working or (second in lexicon.ARTICLES and third not in ("lot", "great", "few"))
    if previous in lexicon.KNOWING and first in lexicon.MODALS:
        return second not in ("", "to")
    return second in lexicon.OBJECT_PRONOUNS or (second == "her" and not third)


def _is_before_time(previous: str, words: list[str]) -> bool:
    """As in "met her last year", "met her two years ago" and "took her six months"."""
    first, second, third = words[:3]
    if not previous or previous in lexicon.DURING:
        return False
    if first in ("last", "next"):
        return second in lexicon.TIMES
    is_span = second in lexicon.SPANS and previous in lexicon.TAKING
    return _is_number(first) and (is_span or second == "times" or third in ("ago", "later"))


def _is_before_second_object(previous: str, words: list[str]) -> bool:
    """As in "gave her useful advice", "paid her 400" and "appointed her team leader"."""
    if previous in lexicon.NAMING:
        phrases = pairwise(words[:3])
        return any(post in lexicon.POSTS and (not end or end in NO_NOUN) for post, end in phrases)
    if previous not in lexicon.GIVING:
        return False
    thing = next(dropwhile(lexicon.AMOUNTS.__contains__, words))
    is_given = thing in lexicon.GIVEN or thing in lexicon.SPANS or _is_number(words[0])
    return is_given or previous in lexicon.WISHING


def _is_number(word: str) -> bool:
    return word in lexicon.NUMBERS or word.isdigit()


def _is_past(word: str) -> bool:
    return word in lexicon.IRREGULAR_PAST or (word.endswith("ed") and word not in lexicon.ODD_NOUNS)


def _is_modifier(word: str, endings: tuple[str, ...] = ()) -> bool:
    has_ending = word.endswith(("ly", *endings)) and word not in lexicon.ODD_NOUNS
    return has_ending or word in lexicon.MODIFIERS or _is_past(word)
