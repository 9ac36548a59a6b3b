"""Mistakes that span keys, such as a check on a stage that does not exist.

These read the contract as it was given, whatever its shape, so that they are reported together
with any other mistake.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from fairpath.contract.base import as_list
from fairpath.contract.mistakes import Mistake, Place
from fairpath.contract.scenarios import scenario_mistakes
from fairpath.matching import match_key, name_key
from fairpath.names import ALL, EACH, END_TO_END, LABEL_METRICS
from fairpath.wording import quoted, suggestion

Named = list[tuple[Place, str]]


def dangling(keys: Mapping[str, Any]) -> Iterator[Mistake]:
    attributes, stages = _attributes(keys.get("groups")), _stages(keys.get("stages"))
    checks = [(("checks", place), _mapping(check)) for place, check in _items(keys.get("checks"))]
    if keys.get("groups") is not None and not attributes:
        yield Mistake(("groups",), "is empty. Name at least one attribute.")
    yield from _reserved([(("groups", name), name) for name in attributes], ALL)
    yield from _reserved(stages, END_TO_END, EACH)
    yield from _repeated(stages)
    yield from _repeated([((*at, "name"), str(c["name"])) for at, c in checks if c.get("name")])
    yield from _unknown(_attributes_named(keys, checks), attributes, "an attribute in `groups`")
    yield from _unknown(
        [((*at, "stage"), str(check["stage"])) for at, check in checks if check.get("stage")],
        [*(name for _, name in stages), END_TO_END, EACH] if stages else [],
        "a stage",
    )
    if keys.get("label") is None:
        for at, check in checks:
            if check.get("metric") in (*LABEL_METRICS, "equalized_odds"):
                yield Mistake((*at, "metric"), "needs a label. Add `label: COLUMN`.")
        if _mapping(keys.get("quality")).get("max_missing_label") is not None:
            yield Mistake(("quality", "max_missing_label"), "needs a label. Add `label: COLUMN`.")
    if isinstance(keys.get("intersections"), list | tuple):
        for place, grouping in _items(keys["intersections"]):
            if len({name_key(str(name)) for name in as_list(grouping)}) == 1:
                yield Mistake(
                    ("intersections", place), "needs two attributes, as in [[race, sex]]."
                )
    yield from _ids_as_groups(keys)
    yield from _adjusted(keys, checks)
    yield from _event_keys(keys)
    yield from scenario_mistakes(keys, attributes, [name for _, name in stages])


def _mapping(given: Any) -> Mapping[Any, Any]:
    if isinstance(given, BaseModel):
        return given.model_dump(by_alias=True, exclude_defaults=True)
    return given if isinstance(given, Mapping) else {}


def _items(given: Any) -> list[tuple[int, Any]]:
    return [] if given is None else list(enumerate(as_list(given)))


def _attributes(groups: Any) -> list[str]:
    return [str(name) for _, item in _items(groups) for name in _mapping(item) or [item] if name]


def _stages(stages: Any) -> Named:
    if tracker := _mapping(stages):
        return [(("stages", "order", at), str(name)) for at, name in _items(tracker.get("order"))]
    named = [(at, _mapping(s).get("name") if _mapping(s) else s) for at, s in _items(stages)]
    return [(("stages", at), str(name)) for at, name in named if name is not None]


def _attributes_named(keys: Mapping[str, Any], checks: list[Any]) -> Named:
    lists = [((*at, "by"), check.get("by")) for at, check in checks]
    if not isinstance(keys.get("intersections"), str):
        lists.append((("intersections",), keys.get("intersections")))
    mappings = [((*at, "exclude"), check.get("exclude")) for at, check in checks]
    limit = _mapping(keys.get("quality")).get("max_missing_group")
    mappings.append((("quality", "max_missing_group"), limit))
    return [
        *(
            ((*at, place), str(name))
            for at, given in lists
            for place, grouping in _items(given)
            for name in as_list(grouping)
        ),
        *(((*at, name), str(name)) for at, given in mappings for name in _mapping(given)),
    ]


def _reserved(named: Named, *words: str) -> Iterator[Mistake]:
    for place, name in named:
        if name_key(name) in words:
            way_out = "Choose another name, and set `column`."
            yield Mistake(place, f"is named {quoted(name)}, a word the tables use. {way_out}")


def _repeated(named: Named) -> Iterator[Mistake]:
    seen = set()
    for place, name in named:
        if match_key(name) in seen:
            yield Mistake(place, f"repeats the name {quoted(name)}. Give each its own.")
        seen.add(match_key(name))


def _unknown(named: Named, valid: list[str], what: str) -> Iterator[Mistake]:
    known = set(map(name_key, valid))
    for place, name in named:
        if valid and name_key(name) not in known:
            yield Mistake(place, f"names {quoted(name)}, not {what}. {suggestion(name, valid)}")


def _ids_as_groups(keys: Mapping[str, Any]) -> Iterator[Mistake]:
    ids = {name_key(str(name)) for _, name in _items(keys.get("case_id"))}
    for key in ("groups", "within") if len(ids) == 1 else ():
        for name in _attributes(keys.get(key)):
            attribute = _mapping(_mapping(keys[key]).get(name))
            if not attribute.get("sql") and name_key(str(attribute.get("column", name))) in ids:
                yield Mistake((key, name), "is the case id, which may not be shown. Remove it.")


def _adjusted(keys: Mapping[str, Any], checks: list[Any]) -> Iterator[Mistake]:
    for at, check in checks:
        if str(check.get("adjusted")).lower() not in ("true", "yes", "y", "t", "on", "1"):
            continue
        if not keys.get("strata"):
            yield Mistake((*at, "adjusted"), "needs `strata`. Add the columns to adjust for.")
        needs_label = check.get("metric") in (*LABEL_METRICS, "equalized_odds")
        if needs_label and _mapping(keys.get("label")).get("weight"):
            yield Mistake((*at, "adjusted"), "cannot be used with a weighted label. Use `within`.")


def _event_keys(keys: Mapping[str, Any]) -> Iterator[Mistake]:
    events = _mapping(keys.get("events"))
    if events and not keys.get("case_id"):
        yield Mistake(("events",), "needs `case_id`, to tell which events belong together.")
    if events and keys.get("count"):
        yield Mistake(("count",), "cannot be used with `events`. Remove one.")
    if _mapping(keys.get("stages")):
        if events:
            yield Mistake(("stages",), "must be a list with `events`; a tracker has a row a case.")
        return
    for at, stage in _items(keys.get("stages")):
        if _mapping(stage).get("attempt") and not events:
            yield Mistake(("stages", at, "attempt"), "is for event logs. Add `events`.")
        if _mapping(stage).get("activity") and not events.get("outcome"):
            way_out = "Add it, or list the activities under `passed`."
            yield Mistake(("stages", at, "activity"), f"needs `events.outcome`. {way_out}")
