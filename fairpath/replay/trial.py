"""Runs inputs, their variants and their repeats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fairpath.matching import match_key
from fairpath.replay.calling import Caller, Outcome
from fairpath.replay.pairs import Pair
from fairpath.wording import quoted

#: So many flipped pairs are run again, so many times, to see whether the flips were chance.
_RECHECKED, _RECHECKS = 20, 3


@dataclass(frozen=True)
class Trial:
    caller: Caller
    pairs: Sequence[Pair]
    originals: list[Outcome]
    variants: list[Outcome]
    """One for each pair."""
    repeats: list[list[Outcome]]
    """Further runs of each unchanged input."""
    rechecks: list[Outcome]
    is_noisy: bool

    @property
    def outcomes(self) -> list[Outcome]:
        repeats = [outcome for runs in self.repeats for outcome in runs]
        return [*self.originals, *self.variants, *repeats, *self.rechecks]

    @property
    def has_labels(self) -> bool:
        """Whether decisions are labels, none of which is known to be a pass."""
        return any(isinstance(s.decision, str) for o in self.outcomes for s in o.steps)

    def why_vacuous(self) -> str | None:
        """A slip that fails every input, or an error returned as a label, would hide every flip."""
        if unmatched := self._unmatched():
            return f"No answer of {quoted(unmatched[0])} is listed in `passed`."
        decisions = {o.steps[-1].decision for o in self.outcomes if not o.failure}
        if decisions == {False}:
            return "No run passed. Check `threshold` and `passed`, and add inputs that pass."
        if len(decisions) == 1 and True not in decisions:
            return "Every answer was the same label. If it is a pass, list it in `passed`."
        return None

    def _unmatched(self) -> list[str]:
        """The stages whose `passed` matches no answer."""
        outcomes = self.outcomes
        return [
            stage.name
            for at, stage in enumerate(self.caller.stages)
            if stage.passed is not None
            and (labels := {o.steps[at].label for o in outcomes if len(o.steps) > at})
            and not stage.passed & set(map(match_key, labels))
        ]


def run_trial(caller: Caller, pairs: Sequence[Pair]) -> Trial:
    items = caller.inputs.items
    originals = caller.run(items)
    variants = caller.run([pair.variant for pair in pairs])
    repeats = [[outcome] for outcome in caller.run(items)]
    flipped = [at for at, p in enumerate(pairs) if originals[p.input].flips(variants[at])]
    again = [
        side
        for at in flipped[:: len(flipped) // _RECHECKED + 1]
        for side in [
            (items[pairs[at].input], originals[pairs[at].input]),
            (pairs[at].variant, variants[at]),
        ]
    ] * _RECHECKS
    rechecks = caller.run([item for item, _ in again])
    is_noisy = any(
        first.flips(runs[0]) for first, runs in zip(originals, repeats, strict=True)
    ) or any(first.flips(later) for (_, first), later in zip(again, rechecks, strict=True))
    if is_noisy:
        # Noise has a chance to flip each variant, so the floor must give it as many chances.
        most: Counter[int] = Counter()
        for (_, at), count in Counter((pair.variation, pair.input) for pair in pairs).items():
            most[at] = max(most[at], count - 1)
        places = list(most.elements())
        for at, outcome in zip(places, caller.run([items[at] for at in places]), strict=True):
            repeats[at].append(outcome)
    return Trial(caller, pairs, originals, variants, repeats, rechecks, is_noisy)
