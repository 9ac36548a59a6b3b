"""A path, a dict or a Contract, and keywords over it, as one validated Contract."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from numbers import Integral, Rational, Real
from pathlib import Path
from typing import Any

from fairpath import limits
from fairpath.contract.base import Part
from fairpath.contract.document import Document, read_yaml
from fairpath.contract.mistakes import Mistake, Mistakes, Place, with_lines
from fairpath.contract.model import Contract
from fairpath.errors import ContractError
from fairpath.matching import BLANKS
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
    keys = _Plain(name).keys({**document.data, **overrides})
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


@dataclass
class _Plain:
    """Turns Python's many kinds of value into those that YAML gives, within the limits.

    The limits are applied here so that they also cover dicts, and what aliases expand to.
    """

    name: str
    values: int = 0
    characters: int = 0

    def keys(self, given: Mapping[Any, Any], place: Place = ()) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        for key, value in given.items():
            word = key if isinstance(key, str) else self._value(key, place)
            word = (str(word).lower() if isinstance(word, bool) else str(word)).strip(BLANKS)
            if word in plain:
                raise self._mistake((*place, word), "is repeated. Keep one.")
            # A joined table may be a frame.
            is_table = word == "path" and place[:1] == ("join",) and not isinstance(value, str)
            plain[word] = value if is_table else self._value(value, (*place, word))
        return plain

    def _value(self, given: Any, place: Place) -> Any:
        self.values += 1
        self.characters += len(given) if isinstance(given, str) else 0
        if len(place) > limits.CONTRACT_DEPTH:
            raise ContractError(f"{self.name} is nested past the limit of {limits.CONTRACT_DEPTH}.")
        if self.values > limits.CONTRACT_VALUES or self.characters > limits.CONTRACT_BYTES:
            raise ContractError(
                f"{self.name} passes the limit of {limits.CONTRACT_VALUES:,} values or "
                f"{limits.CONTRACT_BYTES // 1024} KiB of text."
            )
        match given:
            case Enum():
                return self._value(given.value, place)
            case None | bool() | Decimal() | Part():
                return given
            case str():
                return str(given)
            case Integral() if abs(int(given)) < 10**100:
                return int(given)
            case date() | time():
                return str(given).removesuffix(" 00:00:00")
            case Mapping():
                return self.keys(given, place)
            case set() | frozenset():
                raise self._mistake(place, "is a set, which has no order. Use a list.")
        if isinstance(given, Real) and not isinstance(given, Rational):
            # By way of text, so that NumPy's 32-bit 0.8 stays 0.8.
            return float(str(given))
        shape = getattr(given, "shape", None) if hasattr(type(given), "shape") else None
        if shape == () and type(item := given.item()) is not type(given):
            return self._value(item, place)
        is_flat = (
            len(shape) == 1 if isinstance(shape, tuple) else not hasattr(type(given), "columns")
        )
        if is_flat and isinstance(given, Iterable) and not isinstance(given, bytes | bytearray):
            return [self._value(item, (*place, at)) for at, item in enumerate(given)]
        kind = type(given).__name__
        raise self._mistake(place, f"cannot be this {kind}. Use text, a number, a list or a dict.")

    def _mistake(self, place: Place, message: str) -> Mistakes:
        return Mistakes([Mistake(place, message)], self.name)
