"""Where files are kept. Paths within a store are text, with `/` between folders."""

import os
import stat
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol


@dataclass(frozen=True)
class Entry:
    """A file or folder."""

    path: str
    is_folder: bool
    size: int
    identity: Hashable
    """Equal for every way of reaching the same file."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Store(Protocol):
    """A disk or a bucket. Its methods raise OSError when they are refused."""

    is_local: bool

    def entry(self, path: str) -> Entry | None:
        """None if nothing is there."""

    def children(self, folder: str) -> list[Entry]: ...

    def ancestors(self, folder: str) -> list[str]:
        """The folder itself, then each one above it."""

    def open(self, path: str) -> BinaryIO: ...

    def address(self, path: str) -> str:
        """The path as a user or Polars would write it."""


def joined(folder: str, name: str) -> str:
    """A path in a folder; the current folder is the empty path."""
    return f"{folder.rstrip('/')}/{name}" if folder else name


def parent(path: str) -> str:
    """The folder that holds a path."""
    folder, slash, _ = path.rpartition("/")
    return folder or slash


class Disk:
    """The local file system."""

    is_local = True

    def entry(self, path: str) -> Entry | None:
        try:
            status = Path(path).stat()
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        is_folder = stat.S_ISDIR(status.st_mode)
        # Some network drives give every file the inode 0.
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        # A pipe has no size, and must be refused, not skipped as empty.
        return Entry(
            path, is_folder, status.st_size if stat.S_ISREG(status.st_mode) else 1, identity
        )

    def children(self, folder: str) -> list[Entry]:
        paths = sorted(joined(folder, child.name) for child in Path(folder).iterdir())
        # A broken link stays in the list, so that it is refused by name and not passed over.
        return [self.entry(path) or Entry(path, False, 1, path) for path in paths]

    def ancestors(self, folder: str) -> list[str]:
        real = Path(folder).resolve()
        return [each.as_posix() for each in (real, *real.parents)]

    def open(self, path: str) -> BinaryIO:
        if not Path(path).is_file():
            raise OSError(path)
        return Path(path).open("rb")

    def address(self, path: str) -> str:
        return path or "."
