"""Logs that are not one table with a row for each case."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from fairpath.contract.base import Part, Text, Texts, as_list
from fairpath.contract.format import Format
from fairpath.contract.stages import Attempt


class Events(Part):
    """A log with a row for each event."""

    activity: Text
    """The column that says what happened."""
    time: Text
    """The column that says when: a date, a time or a sequence number."""
    outcome: Text | None = None
    """The column that says how an activity ended."""
    attempt: Attempt = "any"
    """The default for each stage's `attempt`."""
    split_by_case: bool = False
    """Declares that no case has events in more than one count file, so they may be added."""


def _paths(given: Any) -> Any:
    if isinstance(given, Mapping | bool | int | float):
        raise ValueError("must be a file, a folder, a glob, or a list of them.")
    if isinstance(given, list | tuple):
        return tuple(map(_paths, given))
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _shown(path: Any) -> Any:
    """A frame's rows must never be saved with the contract."""
    if isinstance(path, tuple):
        return [_shown(part) for part in path]
    return path if isinstance(path, str) else "(a frame)"


def _paired(given: Any) -> Any:
    return given if isinstance(given, Mapping) else {str(name): name for name in as_list(given)}


class Join(Part):
    """A table of further columns, with at most one row for each key."""

    path: Annotated[
        Any,
        BeforeValidator(_paths),
        PlainSerializer(_shown),
        WithJsonSchema({"type": ["string", "array"]}),
    ] = Field(repr=False)
    """A file, folder or glob, relative to the contract; or, in Python, a frame."""
    key: Annotated[
        dict[Text, Text],
        Field(min_length=1),
        BeforeValidator(_paired, json_schema_input_type=str | list[str] | dict[str, str]),
    ]
    """The shared column or columns, or {column in the log: column in this table}."""
    columns: Texts = ()
    """The columns to take from this table. Default: those that the contract reads."""
    format: Format | None = None
    """How this table is written, if not as the log is."""
