"""Python's many kinds of value, as those that YAML gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from numbers import Integral, Rational, Real
from typing import Any

from fairpath import limits
from fairpath.contract.base import Part
from fairpath.contract.mistakes import Mistake, Mistakes, Place
from fairpath.errors import ContractError
from fairpath.matching import BLANKS


@dataclass
class Plain:
    """The limits are applied here so that they also cover dicts, and what aliases expand to."""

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
