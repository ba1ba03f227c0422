"""A model's held-out predictions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from alzray.targets.contract import Target

_ARRAYS = ("visits", "subjects", "folds", "labels", "values", "decisions")


@dataclass(frozen=True)
class Predictions:
    """Every array has one entry for each time that a visit was tested."""

    target: Target
    visits: np.ndarray  # positions in the cohort
    subjects: np.ndarray
    folds: np.ndarray
    labels: np.ndarray
    values: np.ndarray  # (visits, target.outputs), such as the classes' probabilities
    decisions: np.ndarray  # what the model's head made of the values, such as the class that it called
    is_pooled: bool = False  # whether its metrics take all folds together, even if the target's do not

    def __len__(self) -> int:
        return len(self.visits)

    @property
    def strata(self) -> np.ndarray:
        return self.target.strata(self.labels)

    @property
    def weights(self) -> np.ndarray:
        return self.target.weights(self.subjects)

    @property
    def subjects_behind_score(self) -> int:
        """The most subjects that its score can rest on."""
        return self.target.subjects_behind_score(self.labels, self.subjects)

    @property
    def repeats(self) -> int:
        """How often a visit is tested, which is more than once in repeated cross-validation."""
        return int(np.unique(self.visits, return_counts=True)[1].max(initial=1))

    @property
    def pools_folds(self) -> bool:
        return self.is_pooled or self.target.pools_folds

    @property
    def unit(self) -> str:
        """What a reader counts: a "visit", or a "subject" if nobody has two."""
        return "subject" if len(set(self.subjects)) == len(set(self.visits)) else "visit"

    def where(self, keep: np.ndarray) -> Predictions:
        return replace(self, **{name: getattr(self, name)[keep] for name in _ARRAYS})

    @staticmethod
    def joined(parts: Sequence[Predictions]) -> Predictions:
        arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS}
        return replace(parts[0], **arrays)

    def among(self, visits: np.ndarray) -> Predictions:
        return self.where(np.isin(self.visits, visits))

    def shared_with(self, other: Predictions) -> Predictions:
        """With repeats, the other may have a visit in one of them and lack it in the next."""
        ours, theirs = (pd.MultiIndex.from_arrays([own.folds, own.visits]) for own in (self, other))
        return self.where(ours.isin(theirs))

    def scored_apart(self) -> list[Predictions]:
        """The parts that a metric is averaged over. Together, they hold the folds in order."""
        if self.pools_folds:
            return [self.in_order_of_folds()]
        return list(self.by_fold())

    def in_order_of_folds(self) -> Predictions:
        return self.where(np.argsort(self.folds, kind="stable"))

    def by_fold(self) -> Iterator[Predictions]:
        for fold in np.unique(self.folds):
            yield self.where(self.folds == fold)


def is_predicted(values: np.ndarray) -> np.ndarray:
    """True for each visit that has a prediction. Those without one are NaN throughout."""
    return np.isfinite(values[..., 0])
