"""Arithmetic on floats that gives what arithmetic on the written decimals gives.

In plain floats 0.29 * 100 is under 29, and a case that sits exactly on a threshold would fall on
the wrong side of it. So when short decimals give a result within rounding error of another short
decimal, that is the result.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: From here up, floats cannot tell one whole number from the next.
EXACT_UNDER = 2**53

_DIGITS = 13
_ERROR = 2.0**-51
#: The powers of ten that a float holds exactly.
_POWERS = np.array([float(10**power) for power in range(23)])


def _shortened(value: Floats, size: Floats) -> Floats:
    """Rounded at the last of the digits that a short decimal of this size has."""
    places = np.nan_to_num(_DIGITS - 1 - np.floor(np.log10(size)))
    scale = _POWERS[places.clip(0, len(_POWERS) - 1).astype(np.intp)]
    short: Floats = np.rint(value * scale) / scale
    return short


def _settled(result: Floats, size: Floats, *given: Floats) -> Floats:
    short = _shortened(result, size)
    near = np.abs(short - result) <= _ERROR * size
    for operand in given:
        near &= _shortened(operand, np.abs(operand)) == operand
    return np.where(near, short, result)


def add(left: Floats, right: Floats) -> Floats:
    return _settled(left + right, np.abs(left) + np.abs(right), left, right)


def subtract(left: Floats, right: Floats) -> Floats:
    return add(left, -right)


def multiply(left: Floats, right: Floats) -> Floats:
    product = left * right
    return _settled(product, np.abs(product), left, right)


def divide(top: Floats, bottom: Floats) -> Floats:
    quotient = np.where(bottom == 0, np.nan, top / bottom)
    return _settled(quotient, np.abs(quotient), top, bottom)


def remainder(top: Floats, bottom: Floats) -> Floats:
    """With the sign of `top`, as in SQL."""
    rest = _settled(np.fmod(top, bottom), np.abs(top), top, bottom)
    return np.where(np.abs(rest) == np.abs(bottom), 0, rest)


def rounded(number: Floats, places: Floats) -> Floats:
    """Halves go away from zero."""
    scale = _POWERS[places.astype(np.intp)]
    scaled = np.abs(multiply(number, scale))
    whole = np.floor(scaled) + (scaled % 1 >= 0.5)
    return np.where(scaled < EXACT_UNDER, np.sign(number) * whole / scale, number)


def calculated(how: Callable[[Floats, Floats], Floats], left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """One of the functions above on two Float64 expressions. What is no number is null."""

    def calculate(batch: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            # Adding zero turns -0 into 0, which would else be a group of its own.
            result = how(*(side.to_numpy() for side in batch.struct.unnest())) + 0.0
        return pl.Series(result, dtype=pl.Float64, nan_to_null=True)

    both = pl.struct(left=left, right=right)
    return both.map_batches(calculate, return_dtype=pl.Float64, is_elementwise=True)
