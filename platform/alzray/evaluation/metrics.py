"""Metrics. Each takes (draws, visits) weights, so that a whole bootstrap is a few array operations."""

from __future__ import annotations

import numpy as np

from alzray.targets.weights import visit_weights

METRICS = ("auc", "accuracy", "balanced_accuracy", "precision", "sensitivity", "specificity", "f1")


def auc(labels: np.ndarray, probabilities: np.ndarray, subjects: np.ndarray | None = None) -> float:
    """Each of `subjects` counts once; without them, each visit does."""
    weights = np.ones(len(labels)) if subjects is None else visit_weights(subjects)
    return float(weighted_auc(labels, probabilities, weights[None])[0])


def weighted_auc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One class against the rest, averaged over the classes that are present. NaN if only one is."""
    n_classes = probabilities.shape[1]
    areas = []
    for positive in range(1 if n_classes == 2 else 0, n_classes):
        order = np.argsort(probabilities[:, positive], kind="stable")
        ties = np.flatnonzero(np.diff(probabilities[order, positive], prepend=-np.inf))
        is_case, ordered = labels[order] == positive, weights[:, order]
        cases, others = (np.add.reduceat(ordered * side, ties, axis=1) for side in (is_case, ~is_case))
        wins = (cases * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
        areas.append(_ratio(wins, cases.sum(axis=1) * others.sum(axis=1)))
    return mean_of_defined(np.array(areas), axis=0)


def confusion(labels: np.ndarray, predicted: np.ndarray, n_classes: int, weights: np.ndarray) -> np.ndarray:
    """(draws, true class, predicted class)."""
    return (weights @ np.eye(n_classes**2)[labels * n_classes + predicted]).reshape(-1, n_classes, n_classes)


def rates(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """With two classes the second is the positive one; with more, each is in turn and the results are averaged."""
    hits, actual, called = np.einsum("dii->di", matrix), matrix.sum(axis=2), matrix.sum(axis=1)
    total = actual.sum(axis=1, keepdims=True)
    absent = np.where((actual > 0) & (actual < total), 0, np.nan)  # a fold of one class cannot show these
    per_class = {
        "precision": np.nan_to_num(_ratio(hits, called)) + absent,
        "sensitivity": _ratio(hits, actual),
        "specificity": _ratio(total - actual - called + hits, total - actual),
        "f1": _ratio(2 * hits, actual + called) + absent,
    }
    positives = slice(1 if matrix.shape[1] == 2 else 0, None)
    return {
        "accuracy": hits.sum(axis=1) / total[:, 0],
        "balanced_accuracy": mean_of_defined(per_class["sensitivity"] + absent, axis=1),
        **{name: mean_of_defined(values[:, positives], axis=1) for name, values in per_class.items()},
    }


def mean_of_defined(values: np.ndarray, axis: int) -> np.ndarray:
    return _ratio(np.nansum(values, axis=axis), np.isfinite(values).sum(axis=axis))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
