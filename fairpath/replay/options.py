"""Refuses an argument that is out of range, before any work is done."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from fairpath.errors import InputError
from fairpath.wording import quoted, suggestion


def whole(name: str, value: Any, least: int, most: int = 10**9) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(
            f"`{name}` needs a whole number from {least:,} to {most:,}, not {quoted(value)}."
        )
    return int(value)


def share(name: str, value: Any, least: float, example: str) -> float:
    if not is_number(value) or not least <= value < 1:
        raise InputError(
            f"`{name}` needs a number from {least} to under 1, such as {example}, "
            f"not {quoted(value)}."
        )
    return float(value)


def one_of(name: str, value: Any, valid: Sequence[str]) -> None:
    if value not in valid:
        raise InputError(f"`{name}` cannot be {quoted(value)}. {suggestion(str(value), valid)}")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
