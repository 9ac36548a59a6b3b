"""Finds the files that ship beside the code: `sql/` and `data/fixtures/`."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def shipped(relative: str) -> Path:
    """In a wheel these are inside the package; in a checkout they are beside it."""
    inside = _PACKAGE / "_shipped"
    return (inside if inside.is_dir() else _PACKAGE.parent) / relative
