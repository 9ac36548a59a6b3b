"""Parts that look like copies of one another, which would count each case twice."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from fairpath.errors import InputError
from fairpath.sources.kinds import Kind
from fairpath.sources.parts import Part
from fairpath.sources.source import Note
from fairpath.wording import listing

_ENDINGS = re.compile(
    r"(\.(csv|tsv|psv|txt|parquet|pq|xls[xm]|jsonl?|ndjson|gz|bz2|xz|zstd?|zip|snappy|bak))+$",
    re.IGNORECASE,
)
_TWICE = "If they hold the same cases, those are counted twice."


def check_twin_names(parts: Sequence[Part]) -> list[Note]:
    """Refuses `log.csv` beside `log.parquet`, unless the user named both."""
    first: dict[str, Part] = {}
    notes = []
    for part in parts:
        twin = first.setdefault(_ENDINGS.sub("", part.address), part)
        if twin is part:
            continue
        both = f"{twin.shown} and {part.shown} look like one log saved in two ways."
        if not (twin.named and part.named):
            raise InputError(f"{both} Name the one to read, or list both if their cases differ.")
        notes.append(Note("copies", f"{both} {_TWICE}"))
    return notes[:1]


def mixed_kinds(by_kind: Mapping[Kind, Sequence[Part]]) -> list[Note]:
    """A folder seldom holds one log in two formats."""
    if len(by_kind) < 2 or all(part.named for parts in by_kind.values() for part in parts):
        return []
    examples = listing(f"{kind} ({parts[0].shown})" for kind, parts in by_kind.items())
    return [Note("copies", f"The log mixes kinds of file: {examples}. {_TWICE}")]


def same_content(parts: Sequence[Part]) -> list[Note]:
    """Finds `log (1).csv` beside `log.csv`. Small parts can be equal by chance: it only warns."""
    alike: defaultdict[Hashable, list[Part]] = defaultdict(list)
    for part in parts:
        alike[part.entry.size, *part.partitions.items()].append(part)
    for group in (group for group in alike.values() if len(group) > 1):
        first: dict[bytes, Part] = {}
        for part in group:
            if (twin := first.setdefault(_fingerprint(part), part)) is not part:
                return [Note("copies", f"{twin.shown} and {part.shown} look identical. {_TWICE}")]
    return []


def _fingerprint(part: Part) -> bytes:
    digest = hashlib.sha256()
    with part.open() as file:
        for start in {0, max(0, part.entry.size - (1 << 16))}:
            file.seek(start)
            digest.update(file.read(1 << 16))
    return digest.digest()
