"""What a reading of a file passed over, to be told once the scan is done."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum

from fairpath.sources.source import Note
from fairpath.wording import counted


class Event(Enum):
    """Each is a subject, a sentence, and whether it is a warning."""

    TITLE = ("title rows", "Skipped {rows} above the header, starting at {place}.", False)
    LOST_TITLE = (
        "title rows",
        "Skipped {rows} as wide as the table above its header, starting at {place}. If they are "
        "cases, move the header to the top.",
        True,
    )
    SUBHEADER = (
        "title rows",
        "Counted {rows} that may hold units or a second header, at {place}. Delete it if it is "
        "not a case.",
        True,
    )
    BLANK = ("empty rows", "Skipped {rows} with nothing in any column, starting at {place}.", False)
    LONE_BLANK = (
        "empty rows",
        "Skipped {rows} with no value in a file of one column, starting at {place}. If they are "
        "cases, export an id column too.",
        True,
    )
    HEADER = (
        "repeated headers",
        "Skipped {rows} repeating the header, starting at {place}.",
        False,
    )
    RULE = ("header rules", "Skipped {rows} of dashes under the header, at {place}.", False)
    FOOTER = (
        "footers",
        "Skipped {rows} of totals or remarks at the end, starting at {place}. To count such rows "
        "as cases, set format.footers to keep.",
        True,
    )
    DOUBTFUL = (
        "footers",
        "Counted {rows} that may be totals or remarks, starting at {place}. Delete any that is "
        "not a case.",
        True,
    )
    PADDED = ("short rows", "Padded {rows} with empty fields, starting at {place}.", False)
    LEGACY = (
        "encoding",
        "{file} is not all UTF-8, so the rest was read as Windows-1252. If names look wrong, set "
        "format.encoding.",
        True,
    )
    HIDDEN = ("hidden rows", "Counted {rows} hidden or filtered out, starting at {place}.", True)
    UNCOMPUTED = (
        "formulas",
        "Formulas in {rows} have no saved result and are read as empty, starting at {place}. Open "
        "the workbook and save it again.",
        True,
    )
    SHEETS = (
        "sheets",
        "Only one sheet of {file} was read. To read another, set format.sheet.",
        False,
    )


class Tally:
    """How often each event happened in one file, and where it first did."""

    def __init__(self, unit: str = "line") -> None:
        self.unit = unit
        self.rows: int | None = None
        """Set when the file has been read to its end."""
        self.counts: Counter[Event] = Counter()
        self.first: dict[Event, int] = {}

    def add(self, event: Event, line: int = 0, rows: int = 1) -> None:
        self.counts[event] += rows
        self.first[event] = min(line, self.first.get(event, line))


def notes_of(tallies: Mapping[str, Tally]) -> list[Note]:
    """One note for each kind of event, however many files it happened in."""
    notes = []
    for event in Event:
        if not (files := {name: each for name, each in tallies.items() if event in each.first}):
            continue
        subject, sentence, warning = event.value
        name, tally = next(iter(files.items()))
        message = sentence.format(
            rows=counted(sum(each.counts[event] for each in files.values()), "row"),
            place=f"{tally.unit} {tally.first[event]} of {name}",
            file=name + (f" (like {len(files) - 1:,} more)" if len(files) > 1 else ""),
        )
        notes.append(Note(subject, message, warning))
    return notes
