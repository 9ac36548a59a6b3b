from collections.abc import Iterator, Mapping
from typing import Any

from fairpath.contract.base import Part, Text
from fairpath.contract.mistakes import Mistake


class Scenario(Part):
    name: Text


def scenario_mistakes(
    keys: Mapping[str, Any], attributes: list[str], stages: list[str]
) -> Iterator[Mistake]:
    yield from ()
