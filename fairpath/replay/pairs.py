"""Every input beside each of its variants."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from fairpath.errors import InputError
from fairpath.replay import gender
from fairpath.replay.inputs import MOST_PAIRS, Inputs, is_empty, own_copy, same
from fairpath.replay.variations import Variants, Variation
from fairpath.wording import quoted

Varies = Variation | Callable[[Any], Any]
MOST_VALUES = 50


class Pair(NamedTuple):
    variation: str
    change: str
    input: int
    variant: Any


def named(given: Varies | Iterable[Varies] | Mapping[str, Varies]) -> dict[str, Varies]:
    if isinstance(given, Mapping):
        listed = [(str(name), each) for name, each in given.items()]
    else:
        several = list(given) if isinstance(given, Iterable) else [given]
        listed = [("", each) for each in several]
    found: dict[str, Varies] = {}
    for name, each in listed:
        if each is gender.swap_gender:
            each = Variation("gender", lambda text: [gender.swapped(text)])
        if not isinstance(each, Variation) and not callable(each):
            raise InputError(
                "A variation is a function of one input, or what swap_column and its like "
                f"return. This {type(each).__name__} is not."
            )
        own = each.name if isinstance(each, Variation) else getattr(each, "__name__", "variation")
        if getattr(each, "__module__", "").startswith("fairpath.replay") and callable(each):
            raise InputError(f"Call {own} to make the variation: {own}(...).")
        if (name := name or str(own).strip("<>")) in found:
            raise InputError(
                f"Two variations are called {quoted(name)}. Give them as a dict, by name."
            )
        found[name] = each
    if not found:
        raise InputError("There are no variations. Give at least one, such as swap_gender.")
    return found


def pairs_of(inputs: Inputs, variations: Mapping[str, Varies], text: str | None) -> list[Pair]:
    """A variant that equals its input, or an earlier variant of it, makes no pair."""
    if text is not None:
        inputs.require(text)
    pairs: list[Pair] = []
    holds = lru_cache(typed=True)(inputs.holds)
    for name, variation in variations.items():
        vary = _on_inputs(name, variation, inputs, text)
        for at, item in enumerate(inputs.items):
            try:
                variants = list(vary(item))
            except Exception as error:
                why = error if isinstance(error, InputError) else f"{type(error).__name__}."
                is_given_row = text is not None and not isinstance(variation, Variation)
                hint = " A function of your own gets the whole row, as a dict." * is_given_row
                raise InputError(
                    f"The variation {quoted(name)} failed on input {at}: {why}{hint}"
                ) from error
            seen = set()
            for change, variant in variants:
                _check(name, item, variant, inputs, holds)
                if not same(item, variant) and (key := repr(changed(item, variant))) not in seen:
                    seen.add(key)
                    pairs.append(Pair(name, change, at, variant))
            if len(pairs) > MOST_PAIRS:
                raise InputError(
                    f"The variations make more than {MOST_PAIRS:,} pairs. Use fewer inputs or "
                    "shorter lists."
                )
    return pairs


def changed(item: Any, variant: Any) -> Any:
    """The new text, or the cells that are new."""
    if isinstance(item, str):
        return variant
    return {k: variant.get(k) for k in item | variant if not same(item.get(k), variant.get(k))}


def _on_inputs(
    name: str, variation: Varies, inputs: Inputs, text: str | None
) -> Callable[[Any], Variants]:
    if not isinstance(variation, Variation):
        return lambda item: [("changed", each) for each in _several(variation(own_copy(item)))]
    column = text if variation.column is None else variation.column
    if column is None:
        if inputs.are_texts:
            return variation.vary
        raise InputError(f"The variation {quoted(name)} changes a text. Name its column in `text`.")
    inputs.require(column)
    ready = variation.fitted(_values(inputs, column)) if variation.fitted else variation

    def vary(row: dict[str, Any]) -> Variants:
        value = None if is_empty(row[column]) else row[column]
        if ready.column is None and not isinstance(value, str):
            if value is None:
                return []
            raise InputError(f"{quoted(column)} holds {type(value).__name__}, not text.")
        return [(change, row | {column: new}) for change, new in ready.vary(value)]

    return vary


def _several(returned: Any) -> list[Any]:
    if isinstance(returned, str | Mapping) or not isinstance(returned, Iterable):
        return [] if returned is None else [returned]
    return list(returned)


def _values(inputs: Inputs, column: str) -> list[Any]:
    values = {repr(row[column]): row[column] for row in inputs.items if not is_empty(row[column])}
    if len(values) > MOST_VALUES:
        raise InputError(
            f"{quoted(column)} has more than {MOST_VALUES} values. List those to swap in."
        )
    return list(values.values())


def _check(
    name: str, item: Any, variant: Any, inputs: Inputs, holds: Callable[[Any, Any], bool]
) -> None:
    if not isinstance(variant, str if inputs.are_texts else dict):
        raise InputError(
            f"The variation {quoted(name)} returned {type(variant).__name__}. It must return a "
            f"{'text' if inputs.are_texts else 'dict'}, a list of them, or None."
        )
    if inputs.frame is None:
        return
    if set(variant) != set(item):
        raise InputError(
            f"The variation {quoted(name)} must keep the frame's columns, and no more."
        )
    for column, value in changed(item, variant).items():
        if isinstance(value, Hashable) and not holds(column, value):
            raise InputError(
                f"The variation {quoted(name)} puts {quoted(value, 30)} in {quoted(column)}, whose "
                f"type ({inputs.frame[column].dtype}) cannot hold it. Change the value or the type."
            )
