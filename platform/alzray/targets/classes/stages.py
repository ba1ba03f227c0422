"""Three or more classes as two stages: the first class against the rest, and then the rest among themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from alzray.targets.contract import CALIBRATE, Target
from alzray.targets.predictions import Predictions

Stage = Callable[[Predictions], Predictions]


def first_stage(predictions: Predictions, target: Target) -> Predictions:
    return replace(
        predictions,
        target=target,
        labels=np.minimum(predictions.labels, 1),
        values=np.c_[predictions.values[:, 0], 1 - predictions.values[:, 0]],
        decisions=np.minimum(predictions.decisions, 1),
    )


def second_stage(predictions: Predictions, target: Target) -> Predictions:
    """Among the visits that truly belong to the rest."""
    later = predictions.where(predictions.labels > 0)
    rest = later.values[:, 1:] + np.finfo(float).tiny  # if the first stage left them nothing, they are equal
    among_rest = rest / rest.sum(axis=1, keepdims=True)
    decisions = np.where(later.decisions > 0, later.decisions - 1, among_rest.argmax(axis=1))
    return replace(later, target=target, labels=later.labels - 1, values=among_rest, decisions=decisions)


def calibrated_alone(stage: Stage, folds: Sequence[tuple[Predictions, Predictions]]) -> Predictions:
    """One stage's test predictions with its own calibration and threshold, so that the other has no part in them."""
    parts = []
    for out_of_fold, tested in ((stage(first), stage(second)) for first, second in folds):
        head = tested.target.fit_head(CALIBRATE, out_of_fold.values[None], out_of_fold.labels, out_of_fold.subjects)
        values = head.apply(tested.values[None])
        parts.append(replace(tested, values=values, decisions=head.decide(values)))
    return Predictions.joined(parts)
