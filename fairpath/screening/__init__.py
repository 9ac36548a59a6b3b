"""Has a language model read texts for biased wording."""

from fairpath.screening.result import Screening
from fairpath.screening.run import screen

__all__ = ["Screening", "screen"]
