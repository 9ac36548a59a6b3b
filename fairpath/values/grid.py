"""Nested decimal grids, on which many numbers become few."""

import numpy as np
from numpy.typing import NDArray

#: From fine to coarse: how many significant digits are kept, and the step of the last.
GRIDS = [(digits, step) for digits in range(14, 0, -1) for step in (1, 5)][:-1]
#: Numbers nearer to zero than this are taken as zero.
_TINY = 1e-100


def resolution(grid: int) -> float:
    """The most by which a number exceeds its place on a grid, as a share of its size."""
    digits, step = GRIDS[grid]
    return float(f"{step}e{1 - digits}")


def on_grid(numbers: NDArray[np.float64], grid: int) -> NDArray[np.float64]:
    """The highest point of a grid that is not above each number.

    So `x >= 0.6` holds for a number exactly when it holds for its point.
    """
    digits, step = GRIDS[grid]
    moved = np.isfinite(numbers) & (np.abs(numbers) >= _TINY)
    x = numbers[moved]
    power = digits - 1 - np.floor(np.log10(np.abs(x))).astype(np.int64)
    up, down = _POWERS[np.maximum(power, 0)], _POWERS[np.maximum(-power, 0)]
    nearest = np.rint(x * up / down / step) * step
    nearest -= step * (nearest * down / up > x)
    result = np.where(np.abs(numbers) < _TINY, 0.0, numbers)
    result[moved] = nearest * down / up
    return result


_POWERS = np.array([float(f"1e{power}") for power in range(309)])
