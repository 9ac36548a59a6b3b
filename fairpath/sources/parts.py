"""One file of a log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO
from urllib.parse import unquote

from fairpath.errors import InputError
from fairpath.sources.columns import Wanted, slot
from fairpath.sources.stores import Entry, Store
from fairpath.wording import quoted

_PARTITION = re.compile(r"([^=]+)=(.*)", re.DOTALL)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def shown(address: str) -> str:
    """A path as it stands in a message. The end of a long one says the most."""
    return quoted(address if len(address) <= 200 else "..." + address[-197:], 200)


def unreachable(store: Store, path: str, error: OSError) -> InputError:
    """A failure of the disk or network. A store's own words may quote credentials."""
    cause = (
        f"{error.strerror or 'it is a pipe or a broken link'}. Name a file that can be read."
        if store.is_local
        else "the store refused or did not answer. Check the address, credentials and region."
    )
    return InputError(f"Cannot read {shown(store.address(path))}: {cause}")


@dataclass(frozen=True)
class Part:
    """A file that the listing kept."""

    store: Store
    entry: Entry
    named: bool
    """Whether the user named it outright."""

    @property
    def address(self) -> str:
        return self.store.address(self.entry.path)

    @property
    def shown(self) -> str:
        return shown(self.address)

    @cached_property
    def partitions(self) -> dict[str, str | None]:
        """The columns that `key=value` folders give to each of its rows."""
        pairs = filter(None, map(_PARTITION.fullmatch, self.entry.path.split("/")[:-1]))
        return {
            unquote(pair[1]): None if pair[2] == _NO_VALUE else unquote(pair[2]) for pair in pairs
        }

    def wanted_partitions(self, wanted: Wanted) -> dict[str, str | None]:
        """Those partitions that are wanted, by slot."""
        values = {slot(name): value for name, value in self.partitions.items()}
        if wanted is None or not values:
            return values
        return {key: values[key] for key in map(slot, wanted) if key in values}

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with self.store.open(self.entry.path) as file:
                yield file
        except OSError as error:
            raise unreachable(self.store, self.entry.path, error) from None
