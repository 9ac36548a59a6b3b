"""Whether count files may be added to one another, under this contract."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from fairpath.contract.model import Contract, digest
from fairpath.counting.tally import Fact, Tally
from fairpath.errors import InputError
from fairpath.sources import Note
from fairpath.values.times import DAY_FIRST, MONTH_FIRST, order_of
from fairpath.wording import quoted

_SAMPLED_BYTES = 2**16
#: A signature that starts with this may be shared by chance, so it warns and does not refuse.
_DOUBTFUL = "?"
_SURE = {".", ",", DAY_FIRST, MONTH_FIRST}


def signatures(tally: Tally, log_files: int, contract: Contract) -> Iterator[str]:
    """Marks of the log's files, by which a part that counts one again is known."""
    for file in tally.inputs[:log_files]:
        path = Path(file.name)
        if file.rows == 0:
            continue
        if file.bytes is None:
            yield from (uuid.uuid4().hex, _DOUBTFUL + digest(tally.cells.sort(pl.all()).rows()))
        elif not path.is_file():
            yield from (digest([file.name, file.bytes]), _DOUBTFUL + digest(file.name))
        else:
            with path.open("rb") as stream:
                ends = stream.read(_SAMPLED_BYTES)
                stream.seek(max(0, file.bytes - _SAMPLED_BYTES))
                ends += stream.read()
            folders, place = [part for part in path.parts if "=" in part], str(path.resolve())
            contents = [folders, file.bytes, hashlib.sha256(ends).hexdigest()]
            # Without ids, two days may well give the same bytes; with them, a copy is a repeat.
            yield digest(contents if contract.case_id else [place, contents])
            yield from (_DOUBTFUL + digest(place), _DOUBTFUL + digest(contents))


def overlaps(parts: list[tuple[str, Tally]]) -> list[Note]:
    """Refuses parts that surely count the same cases, and warns of the first that may."""
    holder, notes = dict[str, str](), []
    for file, part in parts:
        if shared := sorted(holder.keys() & set(part.signatures), key=lambda s: s[0] == _DOUBTFUL):
            both = f"{quoted(holder[shared[0]], 200)} and {quoted(file, 200)}"
            if not shared[0].startswith(_DOUBTFUL):
                raise InputError(
                    f"{both} count the same log, so its cases would be counted twice. Give each "
                    "part once."
                )
            message = (
                f"{both} count logs with the same path or the same contents. If one is a copy of "
                "the other, or grew from it, its cases are counted twice."
            )
            notes.append(Note("count files", message))
        holder |= dict.fromkeys(part.signatures, file)
    return notes[:1]


def refuse_other_readings(parts: list[tuple[str, Tally]], contract: Contract) -> None:
    """A doubtful number or date must have been read as the contract, or the other parts, say."""
    formats = [contract.format, *(join.format for join in contract.join if join.format)]
    given: Mapping[str, list[str | None]] = {
        "decimal": [each.decimal for each in formats],
        "dates": [order_of(each.dates) for each in formats],
    }
    for kind, (asked, *for_joins) in given.items():
        clues = sum((part.facts.counts for _, part in parts), Counter[Fact]())
        for file, part in parts:
            for column in part.facts.subjects(f"{kind} read as"):
                for reading in part.facts.values(f"{kind} read as", column):
                    sure = {clue for clue in _SURE if clues[kind, column, clue]}
                    guessed = not _SURE & part.facts.values(kind, column).keys()
                    wanted = {asked, *for_joins} if asked else sure if guessed else set()
                    if wanted and reading not in wanted:
                        raise InputError(
                            f"{quoted(file, 200)} read {quoted(column)} as {quoted(reading)}, but "
                            f"{'the contract says' if asked else 'another part shows'} otherwise. "
                            f"Set format.{kind}, and count its log again."
                        )
