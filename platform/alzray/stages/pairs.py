"""Two models side by side, each given as its outcome in every outer fold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from alzray.cohort.splits import FINAL
from alzray.evaluation.intervals import score_difference
from alzray.stages.fitting import Fitting
from alzray.stages.stacking import Combiner, Outcome, held_out
from alzray.targets.resampling import Estimate

BySplit = Mapping[str, Outcome]


class Pairs:
    def __init__(self, fitting: Fitting) -> None:
        plan = fitting.plan
        self._target, self._data = plan.target, fitting.data
        self._method = plan.study.default_stack_method
        self._combiners = {
            split.name: Combiner(plan.target, fitting.data, split) for split in plan.splits if split.name != FINAL
        }

    def stacked(self, members: Sequence[BySplit]) -> dict[str, Outcome]:
        """A lone member stays as it is."""
        if len(members) == 1:
            return dict(members[0])
        return {
            name: combiner.stacked(self._method, [member[name] for member in members])
            for name, combiner in self._combiners.items()
        }

    def within(self, model: BySplit, wider: BySplit) -> dict[str, Outcome]:
        """`wider` on only those visits that `model` has."""
        return {name: wider[name].only_where(model[name].covered) for name in self._combiners}

    def difference(self, model: BySplit, other: BySplit) -> Estimate:
        """In the score, on the visits that both have."""
        model, other = self._on_shared(model, other)
        return score_difference(held_out(model, self._target, self._data), held_out(other, self._target, self._data))

    def gain(self, model: BySplit, other: BySplit) -> Estimate:
        """Of their stack over `other` alone, on the visits that both have."""
        model, other = self._on_shared(model, other)
        sides = (self.stacked([model, other]), model, other)
        together, own, theirs = (held_out(side, self._target, self._data) for side in sides)
        return score_difference(together.shared_with(own), theirs)

    def _on_shared(self, model: BySplit, other: BySplit) -> tuple[BySplit, BySplit]:
        pairs = {name: combiner.on_shared([model[name], other[name]]) for name, combiner in self._combiners.items()}
        return {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}
