"""Count files: a tally saved as Parquet, to be added to others and audited without a rescan.

The rows of every table of counts stand in one file, told apart by the column `table`. What is not
a table is JSON in the file's metadata, under the key `fairpath`.
"""

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from fairpath.contract.model import Contract, as_data, digest
from fairpath.counting.keys import Plan
from fairpath.counting.tally import Facts, Tally, added
from fairpath.errors import InputError
from fairpath.sources import Input, Note, list_files
from fairpath.wording import listing, quoted

FORMAT = "fairpath counts"
FORMAT_VERSION = 1
_KEY, _TABLE, _CELLS = "fairpath", "table", "cells"
_SAMPLED_BYTES = 2**16

#: The keys that shape counts, each with those of its own keys that do not.
_SHAPING: dict[str, tuple[str, ...]] = {
    "case_id": (),
    "count": (),
    "where": (),
    "events": ("split_by_case",),
    "join": ("path", "format"),
    "label": ("missing",),
    "groups": ("reference",),
    "strata": (),
    "within": (),
    "stages": ("owner",),
}


def counting_terms(contract: Contract) -> dict[str, Any]:
    """What in a contract shapes its counts."""
    data = as_data(contract)

    def without(item: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(item, list):
            return [without(each, keys) for each in item]
        return {k: v for k, v in item.items() if k not in keys} if isinstance(item, dict) else item

    terms = {key: without(data[key], idle) for key, idle in _SHAPING.items() if key in data}
    terms["groups"] = {n: without(a, _SHAPING["groups"]) for n, a in sorted(data["groups"].items())}
    return terms


def signatures(tally: Tally, log_files: int, plan: Plan) -> Iterator[str]:
    """A mark for each file of the log, by which a part that counts it again is known."""
    for file in tally.inputs[:log_files]:
        path = Path(file.name)
        if file.rows == 0:
            continue
        if file.bytes is None or not path.is_file():
            cells = tally.cells.sort(pl.all()).write_json()
            yield digest([file.name, file.bytes, hashlib.sha256(cells.encode()).hexdigest()])
            continue
        with path.open("rb") as stream:
            ends = stream.read(_SAMPLED_BYTES)
            stream.seek(max(0, file.bytes - _SAMPLED_BYTES))
            ends += stream.read()
        # Without ids, two days may well give the same bytes; with them, a copy is a repeat.
        folders = [part for part in path.parts if "=" in part]
        place = folders if plan.contract.case_id else str(path.resolve())
        yield digest([place, file.bytes, hashlib.sha256(ends).hexdigest()])


def as_bytes(tally: Tally, plan: Plan) -> bytes:
    terms = counting_terms(plan.contract)
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "fingerprint": digest(terms),
        "counted_with": terms,
        "tables": {_CELLS: tally.cells.columns},
        "facts": [[*fact, n] for fact, n in sorted(tally.facts.counts.items())],
        "inputs": list(map(asdict, tally.inputs)),
        "notes": list(map(asdict, tally.notes)),
        "signatures": tally.signatures,
    }
    rows = tally.cells.sort(pl.all()).with_columns(pl.lit(_CELLS).alias(_TABLE))
    rows.write_parquet(buffer := io.BytesIO(), metadata={_KEY: json.dumps(record)})
    return buffer.getvalue()


def record_of(path: str | Path) -> dict[str, Any] | None:
    """A count file's metadata; None for any other file."""
    try:
        with Path(path).open("rb") as file:
            if file.read(4) != b"PAR1":
                return None
        record = json.loads(pl.read_parquet_metadata(Path(path))[_KEY])
    except (OSError, KeyError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def count_files(log: Any) -> list[str]:
    """The count files that a log stands for, repeats included; none if it is a log of cases."""
    found = list_files(log)
    if not any(map(record_of, {*found[:1], *found[-1:]})):
        return []
    given = log if isinstance(log, list | tuple) else [log]
    return [file for each in given for file in list_files(each) or [str(each)]]


def read_counts(files: list[str], plan: Plan) -> Tally:
    parts, holder = [], dict[str, str]()
    for file in files:
        parts.append(part := _read(file, plan))
        for signature in part.signatures:
            if signature in holder:
                raise InputError(
                    f"{quoted(holder[signature], 200)} and {quoted(file, 200)} count the same log "
                    "file, so its cases would be counted twice. Give each part once."
                )
        holder |= dict.fromkeys(part.signatures, file)
    events = plan.contract.events
    if len(parts) > 1 and events and not events.split_by_case:
        raise InputError(
            "Parts of an event log can be added only if all of a case's events are in one part. "
            "If they are, say so with `split_by_case: true` under `events`; if not, count the "
            "whole log at once."
        )
    tally = added(parts)
    tally.facts.add("parts", n=len(parts))
    return tally


def _read(file: str, plan: Plan) -> Tally:
    name, record = quoted(file, 200), record_of(file)
    if record is None:
        raise InputError(
            f"{name} is not a count file, or is damaged, and the others are count files. "
            "Turn each log into one with `fairpath count`."
        )
    try:
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{name} was written by a newer fairpath. Upgrade to read it.")
        ours, theirs = counting_terms(plan.contract), record["counted_with"]
        if differing := [key for key in _SHAPING if ours.get(key) != theirs.get(key)]:
            raise InputError(
                f"{name} was counted with a different {listing(f'`{key}`' for key in differing)}. "
                "Use the contract that it was counted with, or count its log again."
            )
        rows = pl.read_parquet(Path(file).read_bytes())
        tally = Tally(
            rows.filter(pl.col(_TABLE) == _CELLS).select(record["tables"][_CELLS]),
            Facts({(kind, subject, value): n for kind, subject, value, n in record["facts"]}),
            tuple(Input(**each) for each in record["inputs"]),
            tuple(Note(**each) for each in record["notes"]),
        )
        return replace(tally, signatures=tuple(record["signatures"]))
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        raise InputError(f"The count file {name} is damaged. Count its log again.") from None
