"""Held-out scores and their paired differences, for any target."""

from __future__ import annotations

import numpy as np

from alzray.targets.predictions import Predictions
from alzray.targets.resampling import (
    Estimate,
    critical_value,
    mean_of_defined,
    resampled,
    share_interval,
    undefined,
    widening,
)

_ROUNDING = 1e-12


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    return predictions.target.estimates(predictions)


def mean_score(predictions: Predictions) -> float:
    scores = [fold.target.score_of(fold.labels, fold.values, fold.subjects) for fold in predictions.scored_apart()]
    return float(mean_of_defined(scores))


def score_difference(first: Predictions, second: Predictions) -> Estimate:
    """`first`'s score minus `second`'s, paired, on the visits that both predicted. They have the same folds."""
    target = first.target
    first, second = first.among(second.visits), second.among(first.visits)
    if not len(first):
        return undefined()
    by_fold = []
    for (fold, weights), other in zip(resampled(first), second.scored_apart(), strict=True):
        by_fold.append(
            target.scores(fold.labels, fold.values, weights) - target.scores(fold.labels, other.values, weights)
        )
    draws = mean_of_defined(by_fold)
    value = float(draws[0])
    if np.isnan(value):
        return undefined()
    subjects = target.subjects_behind_score(first)
    margin = critical_value(subjects) * np.sqrt(widening(first) * np.nanvar(draws[1:]))
    if abs(value) > _ROUNDING and (_is_perfect(first) or _is_perfect(second)):
        # Resampling cannot show how far a perfect score might fall.
        perfect_interval = share_interval(np.ones(2), subjects, widening(first))
        margin = max(margin, 1 - perfect_interval["low"])
    return {"value": value, "low": float(value - margin), "high": float(value + margin)}


def is_above(estimate: Estimate, bar: float) -> bool:
    """Whether the whole interval lies above `bar`."""
    return estimate["low"] is not None and bool(estimate["low"] > bar)


def _is_perfect(predictions: Predictions) -> bool:
    return abs(mean_score(predictions) - predictions.target.score.perfect) <= _ROUNDING
