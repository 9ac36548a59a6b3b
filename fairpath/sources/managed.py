"""Tables whose own log says which files are current. Read as loose files, they count old rows."""

from fairpath.errors import InputError
from fairpath.sources.parts import shown
from fairpath.sources.stores import Store, joined

_EXPORT = "Export it to a plain folder of Parquet files"
_BY_MARKER = {
    "_delta_log": ("a Delta table", f"{_EXPORT}, or pass pl.scan_delta(path) to fp.audit"),
    ".hoodie": ("a Hudi table", _EXPORT),
    "_spark_metadata": ("the output of a Spark stream", f"{_EXPORT} with Spark"),
    "metadata": ("an Iceberg table", f"{_EXPORT}, or pass pl.scan_iceberg(path) to fp.audit"),
}
MARKERS = frozenset(_BY_MARKER)


def may_be_table_file(name: str) -> bool:
    """A file that a person saved somewhere under a table's folder is no part of the table."""
    return name.endswith(".parquet") or name.startswith("part-")


def refuse_table(store: Store, folder: str) -> None:
    """Raises if the folder is the root of such a table."""
    for marker, (kind, way_out) in _BY_MARKER.items():
        if _is_marked(store, joined(folder, marker), marker):
            raise InputError(
                f"{shown(store.address(folder))} is {kind}. Its files may hold deleted or "
                f"replaced rows, so they are not read one by one. {way_out}."
            )


def _is_marked(store: Store, path: str, marker: str) -> bool:
    try:
        if not (entry := store.entry(path)) or not entry.is_folder:
            return False
        return marker != "metadata" or any(
            ".metadata.json" in child.name for child in store.children(path)
        )
    except OSError:
        # Leave to read a log is not always leave to look at the folders above it.
        return False
