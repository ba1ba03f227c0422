"""The metrics of classes. Each takes (draws, visits) weights, so that a whole bootstrap is a few array operations."""

from __future__ import annotations

import numpy as np

from alzray.targets.classes.calibration import calibration_draws
from alzray.targets.predictions import Predictions
from alzray.targets.ranking import binary_auc, weights_by_score
from alzray.targets.resampling import (
    DRAWS,
    Estimate,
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


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    """Each metric within each fold, and then averaged. The confusion matrix counts visits, and is summed.

    Calibration is fitted to all folds together, since a small fold's classes often separate.
    """
    n_classes = predictions.values.shape[1]
    by_fold = []
    visit_counts = np.zeros((DRAWS + 1, n_classes, n_classes))
    folds = list(resampled(predictions))
    for fold, weights in folds:
        by_fold.append(measured(fold, weights))
        times_drawn = weights / weights[0]
        visit_counts += _confusion(fold, times_drawn)
    variance_factor = widening(predictions)
    subjects = subjects_behind(predictions)
    found = {}
    for name in by_fold[0]:
        draws = mean_of_defined([metrics[name] for metrics in by_fold])
        found[name] = share_interval(draws, subjects[name], variance_factor)
    by_class = [calibration_draws(folds, positive) for positive in positive_classes(n_classes)]
    for name in by_class[0]:
        draws = mean_of_defined([own[name] for own in by_class])
        found[name] = normal_interval(draws, subjects["auc"], variance_factor)
    return found | {"confusion_matrix": _matrix_interval(visit_counts / predictions.repeats, variance_factor)}


def estimates_per_class(predictions: Predictions) -> list[dict[str, Estimate]]:
    """For each class against the rest."""

    def measure(fold: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
        aucs = [binary_auc(fold.labels == label, scores, weights) for label, scores in enumerate(fold.values.T)]
        return {"auc": np.column_stack(aucs), **_rates_per_class(_confusion(fold, weights))}

    draws = mean_over_folds(predictions, measure)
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
    """Each metric under each row of `weights`."""
    labels, values = predictions.labels, predictions.values
    sides = [(labels == label, values[:, label]) for label in positive_classes(values.shape[1])]
    squared_errors = np.mean([(probability - is_case) ** 2 for is_case, probability in sides], axis=0)
    return {
        "auc": weighted_auc(labels, values, weights),
        **_rates(_confusion(predictions, weights)),
        "sensitivity_at_90": mean_of_defined([_sensitivity_at_fixed_specificity(*side, weights) for side in sides]),
        "brier": weights @ squared_errors / weights.sum(axis=1),
    }


def calls_beat_chance(balanced_accuracy: Estimate, n_classes: int) -> bool:
    """A model that calls nearly everyone ill can rank well, and has a narrow interval just above chance."""
    if balanced_accuracy["value"] is None:
        return False
    chance = 1 / n_classes
    return bool(balanced_accuracy["low"] > chance and balanced_accuracy["value"] >= chance + _LEAST_GAIN)


def subjects_behind(predictions: Predictions) -> dict[str, int]:
    """The most subjects that each metric can rest on."""
    subjects, labels = predictions.subjects, predictions.labels
    per_class = [len(set(subjects[labels == label])) for label in np.unique(labels)]
    sizes = dict.fromkeys(TITLES | PROBABILITY_TITLES, len(set(subjects)))
    sizes["auc"] = min(sum(per_class), 3 * min(per_class))
    sizes["sensitivity_at_90"] = min(per_class)
    if predictions.values.shape[1] == 2:
        called = len(set(subjects[predictions.decisions == 1]))
        sizes |= {"sensitivity": per_class[-1], "specificity": per_class[0], "precision": max(1, called)}
    return sizes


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
    is_specific = cleared_below >= (_FIXED_SPECIFICITY - 1e-9) * others.sum(axis=1, keepdims=True)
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
        "precision": np.where(has_both_sides, np.nan_to_num(ratio(hits, called)), np.nan),
        "sensitivity": ratio(hits, actual),
        "specificity": ratio(total - actual - called + hits, total - actual),
        "f1": np.where(has_both_sides, ratio(2 * hits, actual + called), np.nan),
    }


def _rates(matrix: np.ndarray) -> dict[str, np.ndarray]:
    per_class = _rates_per_class(matrix)
    has_both_sides = np.isfinite(per_class["f1"])
    positives = positive_classes(matrix.shape[1])
    return {
        "accuracy": np.einsum("dii->d", matrix) / matrix.sum(axis=(1, 2)),
        "balanced_accuracy": mean_of_defined(np.where(has_both_sides, per_class["sensitivity"], np.nan), axis=1),
        **{name: mean_of_defined(values[:, positives], axis=1) for name, values in per_class.items()},
    }


def _matrix_interval(draws: np.ndarray, variance_factor: float) -> Estimate:
    counts = draws[0]
    margin = 1.96 * np.sqrt(variance_factor) * draws[1:].std(axis=0)
    ends = {
        "value": counts,
        "low": np.maximum(counts - margin, 0),
        "high": np.minimum(counts + margin, counts.sum(axis=1, keepdims=True)),
    }
    return {end: np.rint(matrix).astype(int).tolist() for end, matrix in ends.items()}
