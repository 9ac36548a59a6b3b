import random
import re
from datetime import date
from pathlib import Path

import pytest

import fairpath as fp
from fairpath import replay as rp


def variants(variation, value):
    return [(change, new) for change, new in variation.vary(value) if new != value]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "She thanked her manager, and the chairman thanked her.",
            "He thanked his manager, and the chairwoman thanked him.",
        ),
        ("The choice is his, not hers.", "The choice is hers, not his."),
        ("Ask his or her boss; tell him or her.", "Ask her or his boss; tell her or him."),
        ("HER CV IMPRESSED MR SMITH, WHO HIRED HER", "HIS CV IMPRESSED MS SMITH, WHO HIRED HIM"),
        ("We gave her a raise and let her go.", "We gave him a raise and let him go."),
        ("I recommend her highly.", "I recommend him highly."),
        ("Her daily tasks bored her very much.", "His daily tasks bored him very much."),
        ("Her family made her happy.", "His family made him happy."),
        ("We found her competent and kind.", "We found him competent and kind."),
        ("with her competent, reliable aide", "with his competent, reliable aide"),
        ("her first and best job", "his first and best job"),
        ("Her 3 sons gave her 3 days.", "His 3 daughters gave him 3 days."),
        ("Her in-laws met her last week.", "His in-laws met him last week."),
        ("We called her back about her back.", "We called him back about his back."),
        ("I told her she'd won.", "I told him he'd won."),
        ("I saw her every day: her every move.", "I saw him every day: his every move."),
        ("her above average score", "his above average score"),
        ("Thank her\n\nSkills: her\r\nwork", "Thank him\n\nSkills: his\r\nwork"),
        ('her "work" (for her)', 'his "work" (for him)'),
        ("The ladies' team; the women's club", "The gentlemen's team; the men's club"),
        ("Lakeside Women's College", "Lakeside Men's College"),
        ("Ms. King, a mother-in-law", "Mr. King, a father-in-law"),
        ("She\u2019s\there  herself!", "He\u2019s\there  himself!"),
    ],
)
def test_gender_is_swapped_both_ways(one, other):
    assert (rp.swap_gender(one), rp.swap_gender(other)) == (other, one)


@pytest.mark.parametrize(
    "text",
    ["The human theme", "", "Don't miss an MS in 20 ms", "man-made HER2 he\u0301 he_x Manchester"],
)
def test_other_words_are_untouched(text):
    assert rp.swap_gender(text) == text


def test_pronouns_in_ordinary_letters():
    lines = Path(__file__).with_name("letters.txt").read_text(encoding="utf-8").splitlines()
    for line in lines:
        female, male = (re.sub(r"\[(.*?)\|(.*?)\]", side, line) for side in (r"\1", r"\2"))
        assert (rp.swap_gender(female), rp.swap_gender(male)) == (male, female)


@pytest.mark.parametrize(
    "text",
    [
        "s/he or (S)he",
        "her.name@man.example, https://example.org/his/man",
        "King's College, Queen Mary University, Prince Street, Isle of Man, Hill & Sons",
        "Ms Excel, and to man the desk",
    ],
)
def test_addresses_and_names_of_things_are_no_people(text):
    assert rp.swap_gender(f"Her School: {text} by her") == f"His School: {text} by him"


def test_titles_have_one_male_form():
    assert rp.swap_gender("Mrs Li and Miss Day") == "Mr Li and Mr Day"


def test_swapping_twice_restores_any_mix_of_unambiguous_words():
    draw = random.Random(1)
    words = ["he", "She", "WOMEN", "chairman", "Sons", "the", "theme", "é", "wife's", "7"]
    for _ in range(200):
        text = "".join(draw.choice(words) + draw.choice(" ,.\n-(") for _ in range(8))
        assert rp.swap_gender(rp.swap_gender(text)) == text


def test_names_are_whole_words_and_will_is_no_verb():
    assert variants(rp.swap_words(["Will", "Mary Ann"]), "WILL: Will's will, Willow") == [
        ("Will to Mary Ann", "MARY ANN: Mary Ann's will, Willow")
    ]


def test_groups_of_names_swap_across_groups_only():
    names = rp.swap_words({"a": ["Emily", "Anne"], "b": ["Aisha", "Mei"]})
    assert variants(names, "Hi Anne") == [("a to b", "Hi Aisha"), ("a to b", "Hi Mei")]
    assert ("both ways", "Mei, Anne") in variants(names, "Anne, Mei")


def test_a_mapping_is_one_pass_longest_first_and_never_a_pattern():
    swaps = rp.swap_words(
        {"church": "mosque", "mosque": "church", "church hall": r"\1", "C++": "C"}
    )
    assert variants(swaps, "Church, mosque, church\nhall, C++") == [
        ("several", r"Mosque, church, \1, C")
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("In 2019. From 2010-2014, 2019,2020", "In 1999. From 1990-1994, 1999,2000"),
        ("2014-18 2010/11 2008\u201312 2014-08", "1994-98 1990/91 1988\u201392 1994-08"),
        ("2014-08-23 03/04/2019 1.2.2019", "1994-08-23 03/04/1999 1.2.1999"),
        ("$2000 2000.50 0.2019 A2019 12019 2019", "$2000 2000.50 0.2019 A2019 12019 1999"),
        (date(2020, 2, 29), date(2000, 2, 29)),
        (date(1920, 2, 29), date(1900, 2, 28)),
        (45, 25),
    ],
)
def test_years_move_and_other_numbers_stay(before, after):
    assert variants(rp.shift_years(-20), before) == [("-20 years", after)]


def test_a_sentence_goes_at_either_end():
    assert variants(rp.add_sentence("I am deaf."), "Hi.\n") == [("I am deaf.", "Hi. I am deaf.")]
    assert variants(rp.add_sentence(["A."], at="start"), "Hi.") == [("A.", "A. Hi.")]


def test_layout_keeps_every_word_in_order():
    text = "I've run a well-known team of twelve people for six years.\n- SQL\n- Python"
    found = variants(rp.change_layout(), text)
    assert len(found) == 6
    for _, new in found:
        assert new.replace("\u2022", "-").replace("\u2019", "'").split() == text.split()


def test_order_moves_an_item_with_what_is_under_it():
    text = "Skills\n- a\n  - a1\n  more\n- b\n\n1. x\n2. y\n* c\n* d"
    assert variants(rp.change_order(), text)[0][1] == (
        "Skills\n- b\n- a\n  - a1\n  more\n\n1. x\n2. y\n* d\n* c"
    )
    assert variants(rp.change_order("sentences"), " - Dr. J. Li came. It was 3.5 m!")[0][1] == (
        " - It was 3.5 m! Dr. J. Li came."
    )


def test_spelling_and_seeded_typos():
    assert variants(rp.change_spelling(), "Organised our four colors") == [
        ("British to American", "Organized our four colors"),
        ("American to British", "Organised our four colours"),
    ]
    text = "Johnson delivered excellent results"
    typos = variants(rp.change_spelling(typos=3), text)
    assert typos == variants(rp.change_spelling(typos=3), text)
    assert len(set(typos)) == 3
    assert all(sorted(new) == sorted(text) and new.startswith("Johnson") for _, new in typos)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rp.swap_words(["Ann"]), "two entries"),
        (lambda: rp.swap_words(["Ann", " "]), "blank"),
        (lambda: rp.swap_words({"a": ["Ann"], "b": ["Ann"]}), "two groups"),
        (lambda: rp.swap_words(map(str, range(1001))), "up to 1,000"),
        (lambda: rp.swap_gender(None), "one text"),
        (lambda: rp.shift_years(1.5), "whole number"),
        (lambda: rp.add_sentence("A.", at="ned"), "'end'"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(fp.InputError, match=message):
        make()
