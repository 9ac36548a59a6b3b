"""Audits a whole decision pipeline for unequal treatment."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fairpath.errors import ContractError, FairpathError, InputError, QualityError

if _TYPE_CHECKING:
    from fairpath.contract.model import Contract
    from fairpath.disclosure.published import Published
    from fairpath.outputs.files import load
    from fairpath.pipeline import audit, count, validate
    from fairpath.result import Result

__version__ = "0.1.0"
__all__ = [
    "Contract",
    "ContractError",
    "FairpathError",
    "InputError",
    "Published",
    "QualityError",
    "Result",
    "audit",
    "count",
    "load",
    "validate",
]

# Loaded on first use, so that importing fairpath costs nothing.
_HOMES = {
    "Contract": "contract.model",
    "Published": "disclosure.published",
    "Result": "result",
    "audit": "pipeline",
    "count": "pipeline",
    "load": "outputs.files",
    "validate": "pipeline",
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "synthetic":
            return _import_module("fairpath.synthetic")
        if name not in _HOMES:
            raise AttributeError(f"module 'fairpath' has no attribute {name!r}")
        return getattr(_import_module(f"fairpath.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "synthetic"]
