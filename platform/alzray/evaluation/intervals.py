"""Held-out scores and their paired differences, for any target."""

from __future__ import annotations

import numpy as np

from alzray.targets.predictions import Predictions
from alzray.targets.resampling import (
    Estimate,
    critical_value,
    fold_weights,
    mean_over_folds,
    share_interval,
    undefined,
    weighted_mean,
    widening,
)

_ROUNDING = 1e-12
_ROUNDING_OF_A_CONSTANT = 1e-9  # it has been through a fit and a calibration


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    found = predictions.target.estimates(predictions)
    if _ranks_nobody(predictions):
        score = predictions.target.score
        found[score.key] = {"value": score.chance, "low": score.chance, "high": score.chance}
    return found


def mean_score(predictions: Predictions) -> float:
    folds = predictions.scored_apart()
    scores = [fold.target.score_of(fold.labels, fold.values, fold.subjects) for fold in folds]
    return float(weighted_mean(scores, fold_weights([fold.subjects for fold in folds])))


def score_difference(first: Predictions, second: Predictions) -> Estimate:
    """`first`'s score minus `second`'s, paired, on the visits that both predicted. They have the same folds."""
    target = first.target
    first, second = first.shared_with(second), second.shared_with(first)
    if not len(first):
        return undefined()
    if _ranks_nobody(second):
        return _above_chance(first)
    other_values = {fold.folds[0]: fold.values for fold in second.scored_apart()}

    def difference(fold: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
        theirs = target.scores(fold.labels, other_values[fold.folds[0]], weights)
        return {"difference": target.scores(fold.labels, fold.values, weights) - theirs}

    draws = mean_over_folds(first, difference)["difference"]
    value = float(draws[0])
    if np.isnan(value):
        return undefined()
    subjects = first.subjects_behind_score
    margin = critical_value(subjects) * np.sqrt(widening(first) * np.nanvar(draws[1:]))
    if abs(value) > _ROUNDING and (_is_perfect(first) or _is_perfect(second)):
        # Resampling cannot show how far a perfect score might fall.
        perfect_interval = share_interval(np.ones(2), subjects, widening(first))
        margin = max(margin, 1 - perfect_interval["low"])
    return {"value": value, "low": float(value - margin), "high": float(value + margin)}


def is_above(estimate: Estimate, bar: float) -> bool:
    """Whether the whole interval lies above `bar`."""
    return estimate["low"] is not None and bool(estimate["low"] > bar)


def _ranks_nobody(predictions: Predictions) -> bool:
    """Whether it predicts the same for all, and so scores exactly as chance does, whoever is tested."""
    is_constant = all(np.ptp(fold.values, axis=0).max() < _ROUNDING_OF_A_CONSTANT for fold in predictions.by_fold())
    return is_constant and abs(mean_score(predictions) - predictions.target.score.chance) < _ROUNDING_OF_A_CONSTANT


def _above_chance(predictions: Predictions) -> Estimate:
    """Against a score that is certain, a difference has the interval of the other score."""
    score = predictions.target.score
    own = estimates(predictions)[score.key]
    return {end: None if at is None else at - score.chance for end, at in own.items()}


def _is_perfect(predictions: Predictions) -> bool:
    return abs(mean_score(predictions) - predictions.target.score.perfect) <= _ROUNDING
