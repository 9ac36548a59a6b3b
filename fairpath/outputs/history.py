from pathlib import Path

from fairpath.contract.model import Contract
from fairpath.disclosure.published import Published


def check(path: Path, contract: Contract, *, unmasked: bool) -> None:
    raise NotImplementedError


def append(audit: Published, path: Path) -> None:
    raise NotImplementedError
