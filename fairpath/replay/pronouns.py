"""Whether `her` or `his` stands before a noun, told from the words on either side."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Words that cannot begin what is owned.
_NO_NOUN = _words("""
    a an the this that these those some any no another each every all both either neither enough
    i me you he him she her it we us they them my your his its our their hers mine yours ours theirs
    myself yourself himself herself itself ourselves themselves something anything nothing
    everything someone anyone everyone what which who whom whose when whenever where why how
    whatever whether and or but nor so yet if because although though while unless until till since
    than as about above across after against along alongside among around at before behind below
    beside between beyond by despite down during except for from in inside into like near of off on
    onto out outside over per regarding through throughout to toward towards under up upon via with
    within without again ago ahead alone already also always anymore anyway anywhere apart aside
    away ever here instead never not often soon there today together tomorrow tonight too twice
    yesterday am is are was were be been has have had do does did could would shall should must
    isn't wasn't hasn't doesn't didn't won't can't couldn't wouldn't
    know feel think become understand come get find learn succeed believe realise realize seem
    speak write prepare improve decide choose apply join sing see settle
""")
#: These end a clause ("made her happy") as readily as they lead to a noun ("her happy years").
_ADJECTIVES = _words("""
    first last next late early best fired hired promoted happy unhappy sad angry proud nervous
    uncomfortable comfortable welcome responsible accountable eligible ineligible suitable
    unsuitable qualified unqualified competent capable able unable ready guilty rude difficult
    helpful unhelpful reliable unreliable aware busy safe sick ill tired excellent brilliant
    impressive ideal unfit waiting going working
""")
_ADVERBS = _words("""
    very quite rather more most less much well now then once later earlier just still even far
    forward
""")
_MODIFIERS = _ADJECTIVES | _ADVERBS
_JUDGING = _words("find finds found consider considers considered deem deemed make makes made")
_NOUNS_IN_LY = _words("""
    family ally reply supply assembly belly folly rally tally monopoly anomaly jelly lily bully
    butterfly melancholy
""")
_TIMES = "time week month year night monday tuesday wednesday thursday friday saturday sunday"
_GIVES = """give gives gave given giving offer offers offered grant granted deny denied owe owed
    owes send sends sent lend lent bring brought buy bought wish wished award awarded cost"""
#: After one of the first words, one of the second shows an object: "let her go", "gave her time".
_OBJECT_BETWEEN = [
    (_words(before), _words(after))
    for before, after in [
        (
            "let lets letting make makes made making help helps helped helping",
            "go stay leave work run lead wait try take make keep start finish laugh cry smile look "
            "move pay talk use grow win sign fill complete manage build sit stand return",
        ),
        ("see sees saw seen watch watched hear heard", "go leave cry laugh win arrive"),
        (
            _GIVES,
            "feedback advice money access credit permission time flowers luck leave bail help "
            "instructions directions two three four five six seven eight nine ten several",
        ),
        (
            "call calls called calling ring rang phone phoned pay paid bring brought send sent "
            "take took drive drove walk walked welcome welcomed invite invited hold held want",
            "back home",
        ),
    ]
]
_GIVING, _WHEN = _words(_GIVES), _words(_TIMES)
_MEETING = _words("meet met see saw call called interview interviewed hired told asked thanked")
_NEXT = re.compile(
    r"""(?:[^\S\n]++\n?|\r?\n)[^\S\n]*["'\u201c\u2018*_$\u00a3\u20ac#]*(\w+(?:['\u2019-]\w+)*)"""
)
_LAST = re.compile(r"(\w+)\s+$")
_EITHER = re.compile(r"(?:\s*/\s*|\s+(?:or|and)\s+)(his|her)\b", re.IGNORECASE)
_JOINT = re.compile(r",|\s+(?:and|but)\b")
_CONTRACTED = re.compile(r"'(s|d|ll|re|ve|m)$")
_REACH = 6


def is_possessive(word: re.Match[str]) -> bool:
    """True in "her manager" and "his manager"; false in "thanked her" and "it is his"."""
    text, own, at = word.string, word[0].lower(), word.end()
    if (either := _EITHER.match(text, at)) and either[1].lower() != own:
        at = either.end()  # "his or her manager"
    last = _LAST.search(text[max(0, word.start() - 30) : word.start()])
    previous = last[1].lower() if last else ""
    following = _following(text, at, joined=previous not in _JUDGING)
    first, second = [*following, "", ""][:2]
    if not first:
        return False
    if first in _NO_NOUN:
        # "His inside knowledge" and "her every move", but "saw her every day".
        leads_on = bool(second) and second not in _NO_NOUN | _WHEN | {"day", "morning"}
        may_lead = first in ("inside", "outside", "off", "above") and own == "his"
        return leads_on and (may_lead or first == "every" or second == "average")
    return own == "his" or not _is_object(previous, following)


def _following(text: str, at: int, joined: bool) -> list[str]:
    """The words up to the next mark. If `joined`, a list of adjectives is read to its end."""
    words: list[str] = []
    while len(words) < _REACH:
        found = _NEXT.match(text, at)
        if joined and words and _is_modifier(words[-1]) and (joint := _JOINT.match(text, at)):
            beyond = _NEXT.match(text, joint.end())
            found = beyond if beyond and beyond[1].lower() in _ADJECTIVES else found
        if not found:
            break
        words.append(_CONTRACTED.sub("", found[1].lower().replace("\u2019", "'")))
        at = found.end()
    return words


def _is_object(previous: str, following: list[str]) -> bool:
    first = following[0]
    if any(previous in before and first in after for before, after in _OBJECT_BETWEEN):
        return True
    if previous in _GIVING and first.isdigit():
        return True
    if previous in _MEETING and first in ("last", "next") and _WHEN & {*following[1:2]}:
        return True
    rest = next((word for word in following if not _is_modifier(word)), None)
    return rest is None or rest in _NO_NOUN


def _is_modifier(word: str) -> bool:
    return word in _MODIFIERS or (word.endswith("ly") and word not in _NOUNS_IN_LY)
