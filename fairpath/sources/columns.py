"""Which of a log's columns are the wanted ones."""

from collections import defaultdict
from collections.abc import Sequence

from fairpath.errors import InputError
from fairpath.matching import name_key
from fairpath.sources import limits
from fairpath.wording import listing, quoted

Wanted = Sequence[str] | None


def slot(name: str) -> str:
    """What a column is called until the parts are put together.

    It is the same for every spelling of the name, and Polars never takes it for a pattern.
    """
    return f":{name_key(name)}"


def pick(columns: Sequence[str], wanted: Wanted, where: str) -> dict[str, int]:
    """The position of each wanted column that is there, by slot."""
    check_width(len(columns), where)
    positions = defaultdict(list)
    for position, name in enumerate(columns):
        positions[slot(name)].append(position)
    if wanted is None:
        return {key: at[0] for key, at in positions.items() if len(at) == 1 and key != slot("")}
    for name in wanted:
        if len(at := positions.get(slot(name), [])) > 1:
            raise InputError(
                f"{where} has more than one column named {quoted(name)}: columns "
                f"{listing(str(position + 1) for position in at)}. Letter case and outer spaces "
                "do not tell names apart. Rename or remove all but one."
            )
    return {slot(name): positions[slot(name)][0] for name in wanted if slot(name) in positions}


def check_width(width: int, where: str) -> None:
    """Refuses a table that is wider than any real log."""
    if width > limits.COLUMNS:
        raise InputError(
            f"{where} has more than {limits.COLUMNS:,} columns. Export only those that the "
            "contract uses."
        )
