"""What a folder holds besides its log."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from fairpath.errors import InputError
from fairpath.sources.parts import Part
from fairpath.sources.stores import Entry, Store, joined


@dataclass(frozen=True)
class Reason:
    """Why something is skipped."""

    what: str
    warning: bool = False


#: Never holds a row, so it is not worth a note.
MARKER = Reason("")
EMPTY = Reason("empty")
_HIDDEN = Reason("hidden by a leading _ or .", warning=True)
_UNFINISHED = Reason("left by an unfinished or replaced attempt")
_DESCRIPTION = Reason("a manifest, contract or README")
_OUTPUT = Reason("fairpath's own output")

_MARKERS = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|.*_\$folder\$|.*\.crc|~\$.*|\._.*"
    r"|\.~lock\..*#|\.DS_Store|__MACOSX|\.git(ignore|keep|attributes)?|Thumbs\.db|desktop\.ini"
)
_STAGING = re.compile(r"_temporary|\.(spark|hive)-staging.*|.*\._COPYING_|.*\.inprogress(\..*)?")
_DESCRIPTIONS = re.compile(
    r"[^.]*manifest|.*\.manifest|[^.]*manifest\.json|[0-9a-f-]{36}-manifest\.csv|.*\.metadata"
    r"|.*\.(ya?ml|md)|(readme|license)(\.(txt|rst))?|contract\.json",
    re.IGNORECASE,
)
_ATTEMPT = re.compile(r"-tid-([0-9]+)-")
_LONGEST_COMMIT = 100_000_000


def known_leftover(entry: Entry) -> Reason | None:
    """For names that are never data, even where a shell's `*` has put them in a list."""
    if _MARKERS.fullmatch(entry.name):
        return MARKER
    if _STAGING.fullmatch(entry.name):
        return _UNFINISHED
    return _DESCRIPTION if not entry.is_folder and _DESCRIPTIONS.fullmatch(entry.name) else None


def leftover(store: Store, entry: Entry) -> Reason | None:
    """For what was found in a folder or by a glob."""
    if reason := known_leftover(entry):
        return reason
    if entry.is_folder and "=" in entry.name and not entry.name.startswith("."):
        return None
    if entry.name.startswith(("_", ".")):
        return _HIDDEN
    return _OUTPUT if entry.is_folder and _is_output(store, entry.path) else None


def _is_output(store: Store, folder: str) -> bool:
    def holds(name: str) -> bool:
        return store.entry(joined(folder, name)) is not None

    return (holds("audit.json") and holds("tables")) or holds("stopped/audit.json")


def may_be_attempt(entry: Entry) -> bool:
    """Whether a file is named as Databricks names the parts of a transaction."""
    return _ATTEMPT.search(entry.name) is not None


def void_attempts(store: Store, entries: Sequence[Entry]) -> dict[str, Reason]:
    """The files of a folder that Databricks never committed, or has since replaced, by name."""
    names = {entry.name for entry in entries}
    void: set[str] = set()
    added: dict[str, set[str]] = {}
    for entry in entries:
        if entry.name.startswith("_committed_") and entry.size:
            commit = _commit(Part(store, entry, named=False))
            void |= commit.get("removed", set())
            if "added" in commit:
                added[entry.name.removeprefix("_committed_")] = commit["added"]
    for name in names:
        if not (attempt := _ATTEMPT.search(name)):
            continue
        is_open = f"_started_{attempt[1]}" in names and f"_committed_{attempt[1]}" not in names
        if is_open or name not in added.get(attempt[1], names):
            void.add(name)
    return dict.fromkeys(void, _UNFINISHED)


def _commit(marker: Part) -> dict[str, set[str]]:
    with marker.open() as file:
        content = file.read(_LONGEST_COMMIT)
    try:
        return {
            key: set(names)
            for key, names in json.loads(content).items()
            if key in ("added", "removed")
        }
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{marker.shown} is damaged, so there is no telling which files of its folder are "
            "current. Export the log again."
        ) from None
