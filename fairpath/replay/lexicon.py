"""The English words by which a possessive is told from an object."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _verbs(text: str) -> frozenset[str]:
    """Each with its regular endings. Forms that are no words do no harm."""
    return _words(text) | {
        form
        for verb in text.split()
        for stem in (verb.removesuffix("e"), verb + verb[-1])
        for form in (f"{verb}s", f"{stem}es", f"{stem}ed", f"{stem}ing")
    }


#: Words that cannot begin what is owned.
NO_NOUN = _words("""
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
ADJECTIVES = _words("""
    first last next late early best fired hired promoted happy unhappy sad angry proud nervous
    uncomfortable comfortable welcome responsible accountable eligible ineligible suitable
    unsuitable qualified unqualified competent capable able unable ready guilty rude difficult
    helpful unhelpful reliable unreliable aware busy safe sick ill tired excellent brilliant
    impressive ideal unfit waiting going working permanent redundant honest trustworthy diligent
""")
ADVERBS = _words("""
    very quite rather more most less much well now then once later earlier just still even far
    forward
""")
MODIFIERS = ADJECTIVES | ADVERBS
#: Nouns that end as an adverb, a participle or an adjective does.
ODD_NOUNS = _words("""
    family ally reply supply assembly belly folly rally tally monopoly anomaly jelly lily bully
    butterfly melancholy bed shed need speed deed creed seed feed greed beloved table timetable
    drive initiative objective perspective narrative relative representative executive motive
""")
IRREGULAR_PAST = _words("taught told gave made took brought led kept became came went said wrote")
OBJECT_PRONOUNS = _words("me him us them")
ARTICLES = _words("a an the")
MODALS = _words("will can may might")
NUMBERS = _words("one two three four five six seven eight nine ten eleven twelve several many")
TIMES = _words("""
    time day morning night week month term year spring summer autumn winter monday tuesday
    wednesday thursday friday saturday sunday
""")
SPANS = _words("minutes hours days weeks months years")

#: "found her reliable"
JUDGING = _verbs("find found consider deem make made think thought believe judge keep kept")
#: "in her last year", unlike "met her last year"
DURING = _words("in during of throughout until before after since from for on at is was and")
DURING |= _verbs("spend spent complete finish begin began start enjoy fail pass repeat")
#: "suits her best", unlike "did her best"
SUITING = _verbs("suit serve know knew known describe fit like remember")
KNOWING = _verbs("know knew meet met") | {"with"}
TAKING = _verbs("take took taken")
#: "saw her lead a team"
WATCHING = _verbs("see saw seen watch hear heard observe let help")
#: These have a person as their first object, whatever follows: "wish her success".
WISHING = _verbs("wish award")
GIVING = WISHING | _verbs("""
    give gave given offer grant deny denied denies send sent lend lent bring brought buy bought
    owe cost pay paid charge earn allow afford promise refuse cause teach taught ask save
""")
#: What is given to a person more often than it is hers to give, and what may be said of it.
GIVEN = _words("""
    feedback advice money access credit permission time flowers luck leave bail help instructions
    directions responsibility responsibilities experience confidence compensation promotion
    interest questions opportunities training guidance insight recognition respect praise trouble
    thanks distress pain entry admission asylum employment maths mathematics chemistry
    physics biology
""")
AMOUNTS = MODIFIERS | _words("""
    extra further additional full sole good great valuable useful considerable significant
    detailed written clear little regular
""")
#: "appointed her team leader"
NAMING = _verbs("appoint elect name make made vote")
POSTS = _words("leader manager head director chair captain president partner treasurer secretary")
_ACTS = """
    go leave cry laugh win arrive grow develop handle manage take make give teach deal solve
    explain perform achieve overcome build gain mature deliver
"""
#: After one of the first words, one of the second shows an object: "let her go".
OBJECT_BETWEEN = [
    (WATCHING | _verbs("make made"), _words(_ACTS)),
    (
        _verbs("let make made help"),
        _words("""
            stay work run lead wait try keep start finish smile look move pay talk use sign fill
            complete sit stand return
        """),
    ),
    (
        _verbs("""
            call ring rang phone pay paid bring brought send sent take took drive drove walk
            welcome invite hold held want expect have
        """),
        _words("back home"),
    ),
]
