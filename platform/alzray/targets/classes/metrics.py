"""The metrics of classes. Each takes (draws, visits) weights, so that a whole bootstrap is a few array operations."""

from __future__ import annotations

import numpy as np

from alzray.targets.predictions import Predictions
from alzray.targets.resampling import DRAWS, Estimate, mean_of_defined, ratio, resampled, share_interval, widening

TITLES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}
_LEAST_GAIN = 0.05  # in balanced accuracy, over chance


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    """Each metric within each fold, and then averaged. The confusion matrix counts visits, and is summed."""
    n_classes = predictions.values.shape[1]
    by_fold = []
    visit_counts = np.zeros((DRAWS + 1, n_classes, n_classes))
    for fold, weights in resampled(predictions):
        by_fold.append(measured(fold, weights))
        times_drawn = weights / weights[0]
        visit_counts += _confusion(fold, times_drawn)
    variance_factor = widening(predictions)
    subjects = subjects_behind(predictions)
    found = {}
    for name in by_fold[0]:
        draws = mean_of_defined([metrics[name] for metrics in by_fold])
        found[name] = share_interval(draws, subjects[name], variance_factor)
    return found | {"confusion_matrix": _matrix_interval(visit_counts, variance_factor)}


def measured(predictions: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric under each row of `weights`."""
    auc = weighted_auc(predictions.labels, predictions.values, weights)
    return {"auc": auc, **_rates(_confusion(predictions, weights))}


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
    sizes = dict.fromkeys(TITLES, len(set(subjects)))
    sizes["auc"] = min(sum(per_class), 3 * min(per_class))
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


def binary_auc(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a case scores above another visit. A tie counts as half."""
    order = np.argsort(scores, kind="stable")
    tie_starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    is_case = is_case[order]
    weights = weights[:, order]
    cases = np.add.reduceat(weights * is_case, tie_starts, axis=1)
    others = np.add.reduceat(weights * ~is_case, tie_starts, axis=1)
    wins = (cases * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return ratio(wins, cases.sum(axis=1) * others.sum(axis=1))


def _confusion(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """(draws, true class, called class)."""
    n_classes = predictions.values.shape[1]
    cell_of_visit = predictions.labels * n_classes + predictions.decisions
    return (weights @ np.eye(n_classes**2)[cell_of_visit]).reshape(-1, n_classes, n_classes)


def _rates(matrix: np.ndarray) -> dict[str, np.ndarray]:
    hits = np.einsum("dii->di", matrix)
    actual = matrix.sum(axis=2)
    called = matrix.sum(axis=1)
    total = actual.sum(axis=1, keepdims=True)
    has_both_sides = (actual > 0) & (actual < total)  # a fold of one class cannot show some rates
    sensitivity = ratio(hits, actual)
    per_class = {
        "precision": np.where(has_both_sides, np.nan_to_num(ratio(hits, called)), np.nan),
        "sensitivity": sensitivity,
        "specificity": ratio(total - actual - called + hits, total - actual),
        "f1": np.where(has_both_sides, ratio(2 * hits, actual + called), np.nan),
    }
    positives = positive_classes(matrix.shape[1])
    return {
        "accuracy": hits.sum(axis=1) / total[:, 0],
        "balanced_accuracy": mean_of_defined(np.where(has_both_sides, sensitivity, np.nan), axis=1),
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
