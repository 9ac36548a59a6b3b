"""How often `swap_gender` gets a sentence wrong. Keep these sentences out of work on its rules."""

import re
from pathlib import Path

from fairpath.replay import swap_gender

CHOICE = re.compile(r"\[(.*?)\|(.*?)\]")

if __name__ == "__main__":
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    female, male = ([CHOICE.sub(side, line) for line in lines] for side in (r"\1", r"\2"))
    for way, given, wanted in (("female to male", female, male), ("male to female", male, female)):
        wrong = sum(swap_gender(one) != other for one, other in zip(given, wanted, strict=True))
        print(f"{way}: {wrong} of {len(lines)} wrong")
