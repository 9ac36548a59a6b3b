"""For audits too large to search: hides much more, and takes a step for each inner cell only."""

import numpy as np

from fairpath.disclosure.cube import Cube, Move
from fairpath.disclosure.search import Unmaskable


def wholesale(cube: Cube) -> list[Move]:
    """Each inner cell, with every one of its cases twice. That changes all its totals."""
    if cube.fixed_total:
        raise Unmaskable
    return [Move(np.array([cell]), cases[None]) for cell, cases in enumerate(cube.cases)]
