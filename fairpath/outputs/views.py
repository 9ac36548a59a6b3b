"""Makes the views of sql/views/, once for each grouping, so that no view mixes grains."""

import re
from collections.abc import Iterator, Sequence

from duckdb import DuckDBPyConnection

from fairpath.database import identifier
from fairpath.outputs.descriptions import describe, notice
from fairpath.shipped import shipped

_FAMILIES = ("selection", "outcomes", "path", "waterfall", "confusion")
#: Wider crossings stay in the tables: there can be hundreds, and no usual chart shows them.
_WIDEST = 2
_LONGEST_WORD = 40


def create_views(database: DuckDBPyConnection, *, masked: bool) -> None:
    """Replaces the earlier ones. A table or view of the user's keeps its name."""
    found = database.sql(
        "select table_name, table_type, table_comment from information_schema.tables "
        "where table_schema = 'main' and table_catalog = current_database()"
    ).fetchall()
    if not {"stages", "metrics", "gaps", "ledger"} <= {name for name, _, _ in found}:
        return
    theirs = {
        name.lower()
        for name, kind, comment in found
        if kind != "VIEW" or not (comment or "").endswith(notice(masked))
    }
    columns = database.sql("from stages").columns
    outer = [name for name in columns if name.startswith(("run_", "within_"))]
    attributes = [name for name in columns if name.startswith("by_")]
    queries = {name: shipped(f"sql/views/{name}.sql").read_text("utf-8") for name in _FAMILIES}
    for suffix, grouping in _groupings(database, attributes):
        keys = ", ".join(map(identifier, [*outer, "group_name", *grouping]))
        chosen = " and ".join(
            f"{identifier(name)} is {'not null' if name in grouping else 'null'}"
            for name in attributes
        )
        for family, query in queries.items():
            name = f"{family}_{suffix}"
            if name not in theirs and (grouping or family != "waterfall"):
                body = query.format(keys=keys, grouping=chosen)
                database.execute(f"create or replace view {identifier(name)} as\n{body}")
                describe(database, name, masked=masked, kind="view", entry=family)


def _groupings(
    database: DuckDBPyConnection, attributes: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    """In order of first appearance, so that a later run never takes an earlier one's name."""
    flags = ", ".join(f"{identifier(name)} is not null" for name in attributes)
    rows = database.sql(f"select {flags} from stages group by all order by min(rowid)").fetchall()
    taken: set[str] = set()
    for row in rows:
        grouping = [name for name, used in zip(attributes, row, strict=True) if used]
        if len(grouping) <= _WIDEST:
            plain = "by_" + "_and_".join(map(_word, grouping)) if grouping else "overall"
            numbered = (f"{plain}_{n}" for n in range(2, len(rows) + 2))
            suffix = next(each for each in (plain, *numbered) if each not in taken)
            taken.add(suffix)
            yield suffix, grouping


def _word(column: str) -> str:
    """An attribute's name in a form that needs no quotes."""
    words = re.findall(r"[^\W_]+", column.removeprefix("by_").lower())
    return "_".join(words)[:_LONGEST_WORD] or "attribute"
