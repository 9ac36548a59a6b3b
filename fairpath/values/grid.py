"""Nested decimal grids, on which many numbers become few."""

import sys

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: From fine to coarse: how many significant digits are kept, and the step of the last.
GRIDS = [(digits, step) for digits in range(14, 0, -1) for step in (1, 5)][:-1]
#: Numbers nearer to zero than this are taken as zero.
_TINY = 1e-100
_LEAST = -120
_POWERS = np.array([float(f"1e{power}") for power in range(_LEAST, 309)])
#: A float holds the powers of ten exactly up to this one.
_EXACT_POWERS = 22


def resolution(grid: int) -> float:
    """The most by which a number exceeds its place on a grid, as a share of its size."""
    digits, step = GRIDS[grid]
    return float(f"{step}e{1 - digits}")


def on_grid(numbers: Floats, grid: int) -> Floats:
    """The highest point of a grid that is not above each number.

    So `x >= 0.6` holds for a number exactly when it holds for its point.
    """
    digits, step = GRIDS[grid]
    moved = np.isfinite(numbers) & (np.abs(numbers) >= _TINY)
    x = numbers[moved]
    # A logarithm would round 0.09999999999999999 up into the next power of ten.
    leading = _LEAST + np.searchsorted(_POWERS, np.abs(x), side="right") - 1
    power = leading - (digits - 1)
    units = np.rint(x / _ten_to(power) / step) * step
    units -= step * (_decimal(units, power) > x)
    result = np.where(np.abs(numbers) < _TINY, 0.0, numbers)
    result[moved] = np.maximum(_decimal(units, power), -sys.float_info.max)
    return result


def _ten_to(power: NDArray[np.intp]) -> Floats:
    return _POWERS[power - _LEAST]


def _decimal(units: Floats, power: NDArray[np.intp]) -> Floats:
    """The float nearest to units * 10 ** power, so that a point is the same on every grid."""
    far = np.abs(power) > _EXACT_POWERS
    scale = _ten_to(np.where(far, 0, np.abs(power)))
    result = np.where(power < 0, units / scale, units * scale)
    if far.any():
        whole, exponent = pl.Series(units[far]).cast(pl.Int64), pl.Series(power[far])
        written = whole.cast(pl.String) + "e" + exponent.cast(pl.String)
        result[far] = written.cast(pl.Float64).to_numpy()
    return result
