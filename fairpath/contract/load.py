"""A path, a dict or a Contract, and keywords over it, as one validated Contract."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairpath import limits
from fairpath.contract.document import Document, read_yaml
from fairpath.contract.mistakes import Mistakes, with_lines
from fairpath.contract.model import Contract
from fairpath.contract.plain import Plain
from fairpath.errors import ContractError
from fairpath.wording import quoted

ContractLike = str | os.PathLike[str] | Mapping[str, Any] | Contract


def load_contract(given: ContractLike | None, overrides: Mapping[str, Any]) -> Contract:
    folder, name, document = Path(), "The contract", Document({})
    if isinstance(given, Contract):
        if not overrides:
            return given
        folder = given._folder
        document.data = {key: getattr(given, key) for key in given.model_fields_set}
    elif isinstance(given, Mapping):
        document.data = given
    elif isinstance(given, str | os.PathLike):
        path = Path(os.path.expanduser(os.fsdecode(given)))  # noqa: PTH111 - Path's can raise
        folder, name = path.parent, f"The contract {quoted(given, 200)}"
        document = read_yaml(_contents(path, name), name)
    elif given is not None:
        raise ContractError(f"A contract is a path, a dict or a Contract, not {type(given)}.")
    if not isinstance(document.data, Mapping):
        raise ContractError(f"{name} must hold keys, at least `groups:` and `stages:`.")
    keys = Plain(name).keys({**document.data, **overrides})
    mistakes = document.mistakes
    try:
        contract = Contract(**keys)
    except Mistakes as found:
        lines = {at: line for at, line in document.lines.items() if at and at[0] not in overrides}
        mistakes += with_lines(found.mistakes, lines)
    if mistakes:
        raise Mistakes(mistakes, name)
    contract._folder = Path() if "join" in overrides else folder
    return contract


def _contents(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.CONTRACT_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "that is no path"
        raise ContractError(f"{name} cannot be read: {reason}. Check the path.") from None
    if len(raw) > limits.CONTRACT_BYTES:
        raise ContractError(
            f"{name} is over the limit of {limits.CONTRACT_BYTES // 1024} KiB. "
            "Check that it is the contract, and not the log."
        )
    return raw
