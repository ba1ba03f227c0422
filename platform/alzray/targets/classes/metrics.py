"""The metrics of classes. Each takes (draws, visits) weights, so that a whole bootstrap is a few array operations."""

from __future__ import annotations

import numpy as np

from alzray.targets.classes.calibration import calibration_draws
from alzray.targets.predictions import Predictions
from alzray.targets.ranking import binary_auc, weights_by_score
from alzray.targets.resampling import (
    Estimate,
    averaged,
    mean_of_defined,
    mean_over_folds,
    normal_interval,
    ratio,
    resampled,
    share_interval,
    widening,
)

TITLES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}
PROBABILITY_TITLES = {
    "sensitivity_at_90": "Sensitivity at 90% specificity",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
_FIXED_SPECIFICITY = 0.9
_LEAST_GAIN = 0.05  # in balanced accuracy, over chance
_ROUNDING = 1e-9


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    """Most metrics within each fold, and then averaged. The confusion matrix counts visits, and is summed."""
    n_classes = predictions.values.shape[1]
    folds = list(resampled(predictions))
    weights = np.hstack([fold.drawn for fold in folds])
    whole = predictions.in_order_of_folds()
    draws = _zero_if_never_called(averaged(folds, measured)) | measured_together(whole, weights)
    chance = float(draws.pop("chance")[0])

    variance_factor = widening(predictions)
    subjects = subjects_behind(predictions)
    found = {}
    for name in TITLES | PROBABILITY_TITLES:
        if name.startswith("calibration"):
            found[name] = normal_interval(draws[name], subjects["auc"], variance_factor)
        else:
            found[name] = share_interval(draws[name], subjects[name], variance_factor)
    if chance > 1 / n_classes + _ROUNDING:
        found["balanced_accuracy"]["chance"] = chance
    visit_counts = _confusion(whole, weights / weights[0]) / predictions.repeats
    return found | {"confusion_matrix": _matrix_interval(visit_counts, variance_factor)}


def estimates_per_class(predictions: Predictions) -> list[dict[str, Estimate]]:
    """For each class against the rest."""

    def measure(fold: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
        aucs = [binary_auc(fold.labels == label, scores, weights) for label, scores in enumerate(fold.values.T)]
        return {"auc": np.column_stack(aucs), **_rates_per_class(_confusion(fold, weights))}

    draws = _zero_if_never_called(mean_over_folds(predictions, measure))
    found = []
    for label in range(predictions.values.shape[1]):
        is_case = predictions.labels == label
        cases, others = (len(set(predictions.subjects[side])) for side in (is_case, ~is_case))
        sizes = dict.fromkeys(draws, max(cases, 1)) | {"specificity": max(others, 1)}
        found.append(
            {name: share_interval(draws[name][:, label], sizes[name], widening(predictions)) for name in draws}
        )
    return found


def measured(predictions: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    """A fold's metrics under each row of `weights`. `chance` is the balanced accuracy of a guess among its classes."""
    labels, values = predictions.labels, predictions.values
    squared_errors = np.mean([(probability - is_case) ** 2 for is_case, probability in _sides(predictions)], axis=0)
    present = len(np.unique(labels))
    return {
        "auc": weighted_auc(labels, values, weights),
        **_rates(_confusion(predictions, weights)),
        "brier": weights @ squared_errors / weights.sum(axis=1),
        "chance": np.full(len(weights), 1 / present if present > 1 else np.nan),
    }


def measured_together(predictions: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics that take all folds at once. A small fold's classes often separate, and its own threshold flatters.

    The classes' intercepts have opposite signs, and would cancel in a mean. So the one furthest from 0 is given.
    """
    sides = _sides(predictions)
    slopes, intercepts = zip(*(calibration_draws(*side, weights) for side in sides), strict=True)
    return {
        "sensitivity_at_90": mean_of_defined([_sensitivity_at_fixed_specificity(*side, weights) for side in sides]),
        "calibration_slope": mean_of_defined(slopes),
        "calibration_intercept": max(intercepts, key=lambda draws: np.nan_to_num(abs(draws[0]), nan=-1)),
    }


def _sides(predictions: Predictions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each positive class: which visits have it, and their probabilities of it."""
    labels, values = predictions.labels, predictions.values
    return [(labels == label, values[:, label]) for label in positive_classes(values.shape[1])]


def calls_beat_chance(balanced_accuracy: Estimate, chance: float) -> bool:
    """A model that calls nearly everyone ill can rank well, and has a narrow interval just above chance."""
    if balanced_accuracy["value"] is None:
        return False
    return bool(balanced_accuracy["low"] > chance and balanced_accuracy["value"] >= chance + _LEAST_GAIN)


def subjects_behind(predictions: Predictions) -> dict[str, int]:
    """The most subjects that each metric can rest on."""
    subjects = predictions.subjects
    per_class = _subjects_per_class(predictions.labels, subjects)
    sizes = dict.fromkeys(TITLES | PROBABILITY_TITLES, len(set(subjects)))
    sizes["auc"] = predictions.subjects_behind_score
    sizes["sensitivity_at_90"] = min(per_class)
    if predictions.values.shape[1] == 2:
        called = len(set(subjects[predictions.decisions == 1]))
        sizes |= {"sensitivity": per_class[-1], "specificity": per_class[0], "precision": max(1, called)}
    return sizes


def subjects_behind_auc(labels: np.ndarray, subjects: np.ndarray) -> int:
    per_class = _subjects_per_class(labels, subjects)
    return min(sum(per_class), 3 * min(per_class))


def _subjects_per_class(labels: np.ndarray, subjects: np.ndarray) -> list[int]:
    return [len(set(subjects[labels == label])) for label in np.unique(labels)]


def positive_classes(n_classes: int) -> range:
    """With two classes the second is the positive one. With more, each is in turn."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def weighted_auc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One class against the rest, averaged over the classes that are present. NaN if only one is."""
    positives = positive_classes(probabilities.shape[1])
    return mean_of_defined([binary_auc(labels == label, probabilities[:, label], weights) for label in positives])


def _sensitivity_at_fixed_specificity(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The highest sensitivity of any threshold that is specific enough."""
    cases, others = weights_by_score(is_case, scores, weights)
    cleared_below = others.cumsum(axis=1) - others
    is_specific = cleared_below >= (_FIXED_SPECIFICITY - _ROUNDING) * others.sum(axis=1, keepdims=True)
    return ratio((cases * is_specific).sum(axis=1), cases.sum(axis=1) * others.any(axis=1))


def _confusion(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """(draws, true class, called class)."""
    n_classes = predictions.values.shape[1]
    cell_of_visit = predictions.labels * n_classes + predictions.decisions
    return (weights @ np.eye(n_classes**2)[cell_of_visit]).reshape(-1, n_classes, n_classes)


def _rates_per_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    hits = np.einsum("dii->di", matrix)
    actual = matrix.sum(axis=2)
    called = matrix.sum(axis=1)
    total = actual.sum(axis=1, keepdims=True)
    has_both_sides = (actual > 0) & (actual < total)  # a fold of one class cannot show some rates
    return {
        "precision": np.where(has_both_sides, ratio(hits, called), np.nan),
        "sensitivity": ratio(hits, actual),
        "specificity": ratio(total - actual - called + hits, total - actual),
        "f1": np.where(has_both_sides, ratio(2 * hits, actual + called), np.nan),
    }


def _zero_if_never_called(rates: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A fold that calls nobody has no precision, and is left out of the mean. If that leaves no fold, it is 0."""
    is_never_called = np.isnan(rates["precision"]) & np.isfinite(rates["f1"])
    return rates | {"precision": np.where(is_never_called, 0, rates["precision"])}


def _rates(matrix: np.ndarray) -> dict[str, np.ndarray]:
    per_class = _rates_per_class(matrix)
    if matrix.shape[1] > 2:  # or a class that is never called would cost nothing in the mean of the classes
        per_class = _zero_if_never_called(per_class)
    has_both_sides = np.isfinite(per_class["f1"])
    positives = positive_classes(matrix.shape[1])
    return {
        "accuracy": np.einsum("dii->d", matrix) / matrix.sum(axis=(1, 2)),
        "balanced_accuracy": mean_of_defined(np.where(has_both_sides, per_class["sensitivity"], np.nan), axis=1),
        **{name: mean_of_defined(values[:, positives], axis=1) for name, values in per_class.items()},
    }


def _matrix_interval(draws: np.ndarray, variance_factor: float) -> Estimate:
    """With repeats the counts are means. They are rounded so that each class keeps its number."""
    counts = np.diff(np.rint(draws[0].cumsum(axis=1)), axis=1, prepend=0)
    margin = 1.96 * np.sqrt(variance_factor) * draws[1:].std(axis=0)
    ends = {
        "value": counts,
        "low": np.maximum(counts - margin, 0),
        "high": np.minimum(counts + margin, counts.sum(axis=1, keepdims=True)),
    }
    return {end: np.rint(matrix).astype(int).tolist() for end, matrix in ends.items()}
