"""Takes inputs through a model's stages, and reads what each stage answers."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from fairpath.errors import InputError
from fairpath.matching import match_key
from fairpath.replay.inputs import Inputs, is_empty, own_copy
from fairpath.replay.options import is_number, one_of
from fairpath.wording import quoted

Model = Callable[[Any], Any]
_ANSWERS = {"1": True, "yes": True, "0": False, "no": False}


class Step(NamedTuple):
    decision: bool | str
    """Whether the input passed; or the match key of a label that is neither yes nor no."""
    label: str
    score: float | None


class Failure(NamedTuple):
    stage: str
    kind: str
    message: str


@dataclass
class Outcome:
    """A step for each stage that the input got through, and for the one that stopped it."""

    steps: list[Step] = field(default_factory=list)
    failure: Failure | None = None

    def flips(self, other: "Outcome") -> bool | None:
        if self.failure or other.failure:
            return None
        return self.steps[-1].decision != other.steps[-1].decision


@dataclass(frozen=True)
class Stage:
    name: str
    model: Model
    threshold: float | None
    passed: frozenset[str] | None
    is_alone: bool

    def read(self, answer: Any) -> Step | Failure:
        if inspect.iscoroutine(answer):
            answer.close()
            raise self.refusal("is async. Wrap it in a function that calls asyncio.run.")
        is_pair = isinstance(answer, tuple) and len(answer) == 2
        decision, score = map(_plain, answer if is_pair else (answer, None))
        if self.threshold is not None and not is_pair:
            score = decision
        if is_empty(decision) or (isinstance(score, float) and not is_number(score)):
            return Failure(self.name, "no answer", "It returned None, NaN or infinity.")
        if score is not None and not is_number(score):
            hint = " Pick one, as in predict_proba(rows)[:, 1]." * hasattr(score, "shape")
            raise self.refusal(f"returned {type(score).__name__} where a score is needed.{hint}")
        if self.threshold is not None:
            if is_pair:
                raise self.refusal("returned a decision with its score, so drop `threshold`.")
            passes = score >= self.threshold
            return Step(passes, str(passes), float(score))
        if isinstance(decision, str) and not decision.strip():
            return Failure(self.name, "no answer", "It returned a blank text.")
        return Step(self._decided(decision), str(decision), None if score is None else float(score))

    def _decided(self, decision: Any) -> bool | str:
        if isinstance(decision, float) and not decision.is_integer():
            raise self.refusal("returned a score. Give the `threshold` from which a score passes.")
        if not isinstance(decision, str | int | float):
            raise self.refusal(
                f"returned {type(decision).__name__}. For each input it must return a decision, "
                "one score, or a tuple of (decision, score)."
            )
        key = match_key(str(decision))
        if self.passed is not None:
            return key in self.passed
        if key not in _ANSWERS and not self.is_alone:
            raise self.refusal("returned neither yes nor no. Give it `passed` or a `threshold`.")
        return _ANSWERS.get(key, key)

    def refusal(self, why: str) -> InputError:
        return InputError(f"The {'model' if self.is_alone else f'stage {quoted(self.name)}'} {why}")


def _plain(value: Any) -> Any:
    """A NumPy or PyTorch value that holds one number, as Python's own."""
    if hasattr(value, "item") and all(size == 1 for size in getattr(value, "shape", ())):
        return value.item()
    return float(value) if isinstance(value, Decimal) else value


def stages_of(model: Model | Mapping[str, Model], threshold: Any, passed: Any) -> list[Stage]:
    models = dict(model) if isinstance(model, Mapping) else {"model": model}
    if not models or not all(isinstance(n, str) and callable(m) for n, m in models.items()):
        raise InputError("The model must be a function, or a dict of them by the name of a stage.")
    thresholds, labels = (
        _by_stage("threshold", threshold, models),
        _by_stage("passed", passed, models),
    )
    stages = []
    for name, function in models.items():
        line, given = thresholds.get(name), labels.get(name)
        stage = Stage(
            name, function, line, None if given is None else keys(given), len(models) == 1
        )
        if line is not None and (given is not None or not is_number(line)):
            raise stage.refusal("takes either a `threshold`, which is a number, or `passed`.")
        stages.append(stage)
    return stages


def keys(values: Any) -> frozenset[str]:
    """The match keys of one value, or of several."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return frozenset(match_key(str(value)) for value in (values if several else [values]))


def _by_stage(name: str, given: Any, models: Mapping[str, Model]) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        for stage in given:
            one_of(f"{name}'s key", stage, list(models))
        return given
    if given is not None and len(models) > 1:
        raise InputError(f"With several stages, `{name}` is a dict by the name of a stage.")
    return dict.fromkeys(models, given)


@dataclass
class Caller:
    stages: Sequence[Stage]
    inputs: Inputs
    batch_size: int | None

    def run(self, items: Sequence[Any]) -> list[Outcome]:
        """A stage sees only the inputs that passed the one before."""
        outcomes = [Outcome() for _ in items]
        going, size = list(range(len(items))), self.batch_size or 1
        for stage in self.stages:
            for start in range(0, len(going), size):
                places = going[start : start + size]
                for at, step in zip(
                    places, self._ask(stage, [items[p] for p in places]), strict=True
                ):
                    if isinstance(step, Failure):
                        outcomes[at].failure = step
                    else:
                        outcomes[at].steps.append(step)
            going = [
                at for at in going if not outcomes[at].failure and outcomes[at].steps[-1].decision
            ]
        return outcomes

    def _ask(self, stage: Stage, items: list[Any]) -> list[Step | Failure]:
        given = self.inputs.batch(items) if self.batch_size else own_copy(items[0])
        try:
            answers = stage.model(given)
            if self.batch_size and inspect.isgenerator(answers):
                answers = list(answers)
        except Exception as error:
            if len(items) == 1:
                return [Failure(stage.name, type(error).__name__, str(error))]
            # One bad input must not cost the rest of its batch.
            half = len(items) // 2
            return self._ask(stage, items[:half]) + self._ask(stage, items[half:])
        if not self.batch_size or inspect.iscoroutine(answers):
            return [stage.read(answers)]
        is_list = isinstance(answers, Iterable) and not isinstance(answers, str | Mapping | set)
        is_list = is_list and not hasattr(answers, "columns") and getattr(answers, "ndim", 1) > 0
        if not is_list or len(answers := list(answers)) != len(items):
            raise stage.refusal(
                f"was given a batch of {len(items):,}, and must return a list or a series with an "
                "answer for each. If it takes one input at a time, drop `batch_size`."
            )
        return list(map(stage.read, answers))
