"""Changes to weigh before making them."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Discriminator, Field, Tag, model_validator

from fairpath.contract.base import Part, Share, Text
from fairpath.contract.mistakes import Mistake, Place
from fairpath.matching import match_key, name_key
from fairpath.wording import quoted, suggestion

REFERENCE = "reference"

Rate = Annotated[
    Annotated[Literal["reference"], Tag("")] | Annotated[Share, Tag(" ")],
    Discriminator(lambda given: "" if isinstance(given, str) and given[:1].isalpha() else " "),
]


class ByLabel(Part):
    """A rate for each label. One that is left out stays as it was observed."""

    positive: Rate | None = None
    negative: Rate | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.positive is None and self.negative is None:
            raise ValueError("is empty. Give it `positive`, `negative` or both.")
        return self


StageRate = Annotated[
    Annotated[Rate, Tag("")] | Annotated[ByLabel, Tag(" ")],
    Discriminator(lambda given: " " if isinstance(given, Mapping | ByLabel) else ""),
]


class Scenario(Part):
    """Other rates of going on, for one group or for all."""

    name: Text
    group: dict[Text, Text] = Field(default={})
    """The value of each attribute that picks the group. Default: every group."""
    rates: dict[Text, StageRate] = Field(default={})
    """For each stage: `reference`, a share of its entrants, or one of those for each label."""
    base_rate: Rate | None = None
    """The share of the group that is labelled positive."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.rates and self.base_rate is None:
            raise ValueError("changes nothing. Add `rates`, such as {STAGE: reference}.")
        return self


def scenario_mistakes(
    keys: Mapping[str, Any], attributes: list[str], stages: list[str]
) -> Iterator[Mistake]:
    given, names = keys.get("scenarios"), set()
    for place, each in enumerate(given if isinstance(given, list | tuple) else ()):
        at, scenario = ("scenarios", place), _keys_of(each)
        rates = _keys_of(scenario.get("rates"))
        if (name := scenario.get("name")) is not None:
            if match_key(str(name)) in names:
                yield Mistake((*at, "name"), f"repeats the name {quoted(name)}. Give each its own.")
            names.add(match_key(str(name)))
        group = _keys_of(scenario.get("group"))
        yield from _misnamed((*at, "group"), group, attributes, "an attribute in `groups`")
        yield from _misnamed((*at, "rates"), rates, stages, "a stage")
        if keys.get("label") is None:
            places: list[Place] = [("rates", s) for s, rate in rates.items() if _keys_of(rate)]
            places += [("base_rate",)] if scenario.get("base_rate") is not None else []
            for key in places:
                yield Mistake((*at, *key), "needs a label. Add `label: COLUMN`.")


def _keys_of(given: Any) -> Mapping[str, Any]:
    return dict(given) if isinstance(given, Mapping | BaseModel) else {}


def _misnamed(
    at: Place, given: Mapping[str, Any], valid: list[str], what: str
) -> Iterator[Mistake]:
    known, seen = set(map(name_key, valid)), set()
    for name in given if valid else ():
        if name_key(name) not in known:
            way_out = "Put it beside `rates`." if name == "base_rate" else suggestion(name, valid)
            yield Mistake((*at, name), f"is not {what}. {way_out}")
        elif name_key(name) in seen:
            yield Mistake((*at, name), "is repeated. Keep one.")
        seen.add(name_key(name))
