"""Swaps the gendered words of an English text."""

import re

from fairpath.errors import InputError
from fairpath.replay.pronouns import is_possessive
from fairpath.replay.words import END, START, cased_like

_ALIKE = """
    he:she himself:herself man:woman men:women male:female males:females boy:girl boys:girls
    gentleman:lady gentlemen:ladies sir:madam masculine:feminine mr:ms
    husband:wife husbands:wives fatherhood:motherhood paternity:maternity paternal:maternal
    boyhood:girlhood manhood:womanhood fraternity:sorority fraternities:sororities
    fiancé:fiancée waiter:waitress waiters:waitresses headmaster:headmistress
    prince:princess princes:princesses alumnus:alumna
"""
_WITH_PLURAL_S = """
    father:mother dad:mom son:daughter brother:sister uncle:aunt nephew:niece widower:widow
    grandfather:grandmother grandpa:grandma grandson:granddaughter stepfather:stepmother
    stepson:stepdaughter stepbrother:stepsister boyfriend:girlfriend schoolboy:schoolgirl
    king:queen monk:nun
"""
_TRADES = """chair business sales spokes police fire crafts congress council fore sports camera
    service states country horse trades repair handy work"""
_PAIRS = [
    *(pair.split(":") for pair in _ALIKE.split()),
    *([f"{w}{s}" for w in pair.split(":")] for pair in _WITH_PLURAL_S.split() for s in ("", "s")),
    *([f"{trade}{man}", f"{trade}wo{man}"] for trade in _TRADES.split() for man in ("man", "men")),
]
_TO_FEMALE = dict(_PAIRS) | {"him": "her", "his": "hers"}
_TO_MALE = {female: male for male, female in _PAIRS} | {
    "her": "him",
    "hers": "his",
    "mrs": "mr",
    "miss": "mr",
    "mum": "dad",
    "mums": "dads",
    "actress": "actor",
    "actresses": "actors",
    "hostess": "host",
    "stewardess": "steward",
    "landlady": "landlord",
}
_OTHER = _TO_FEMALE | _TO_MALE
_POSSESSIVE = {"her": "his", "his": "her"}
#: An address, or "s/he", is matched whole, so that no word is found within it.
_WORD = re.compile(
    rf"{START}(?:(?i:https?://|www\.)\S+|[\w.+-]{{1,64}}@[\w.-]+|[sS]/[hH][eE]{END}"
    rf"|(?<=\()[sS]\)[hH][eE]{END}|[^\W\d_]+{END})"
)
_NAME = re.compile(r"\.? +([^\W\d_]+)")
_TITLE = re.compile(r"\b(Mr|Mrs|Ms|Miss|Dr|Prof)\.? +$")
_NO_PERSON = re.compile(
    r"(?i:man[- ](made|hours?)\b|mother[- ]tongue|king-size)"
    r"|(?<=Isle of )Man|(?<=& )Sons?|Ms (Excel|Word|Office)|(?<=\bto )man the\b"
    r"|(King|Queen|Prince|Princess)(['\u2019]?s)? ([A-Z]\w+ )?"
    r"(College|University|School|Hospital|Street|Road)\b"
)
_OWNING = re.compile(r"(['\u2019])[sS]?(?= \w)")


def swap_gender(text: str) -> str:
    """The text with each gendered word exchanged for its counterpart. Names are left alone.

    >>> swap_gender("She thanked her manager, and the chairman thanked her.")
    'He thanked his manager, and the chairwoman thanked him.'
    """
    if not isinstance(text, str):
        raise InputError(f"swap_gender takes one text, not {type(text).__name__}.")
    return swapped(text)[1]


def swapped(text: str) -> tuple[str, str]:
    """Which way the words were swapped, and the new text."""
    pieces: list[str] = []
    ways, done = set(), 0
    for match in _WORD.finditer(text):
        word = match[0].lower()
        if word not in _OTHER or not _is_gendered(match):
            continue
        other = _POSSESSIVE[word] if word in _POSSESSIVE and is_possessive(match) else _OTHER[word]
        start, end = match.span()
        if word in ("ladies", "gentlemen") and (mark := _OWNING.match(text, end)):
            other, end = other + mark[1] + "s" * (word == "ladies"), mark.end()
        pieces += [text[done:start], cased_like(match[0], other)]
        ways.add("female to male" if word in _TO_MALE else "male to female")
        done = end
    return ways.pop() if len(ways) == 1 else "both ways", "".join([*pieces, text[done:]])


def _is_gendered(match: re.Match[str]) -> bool:
    """False for a surname (Mr King), a place (King Street), a verb (miss) or an MS in law."""
    text, word = match.string, match[0]
    before = text[max(0, match.start() - 8) : match.start()]
    if _NO_PERSON.match(text, match.start()):
        return False
    if word.lower() in ("mr", "mrs", "ms", "miss"):
        name = found[1] if (found := _NAME.match(text, match.end())) else ""
        if word in ("Mr", "Mrs", "Ms") or word.lower() == "mrs" or word == "mr":
            return True
        if word == "Miss":
            return name.istitle()
        return word in ("MR", "MS") and name.isupper() and text.isupper()
    return not (word.istitle() and _TITLE.search(before) and not word.startswith("Chair"))
