from pathlib import Path

from fairpath.disclosure.published import Published


def check(path: Path) -> None:
    raise NotImplementedError


def write(audit: Published, path: Path, *, strict: bool) -> None:
    raise NotImplementedError
