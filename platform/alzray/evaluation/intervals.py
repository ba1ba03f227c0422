"""Held-out estimates with 95% intervals. docs/statistics.md gives the method and its measured coverage."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from alzray.evaluation.metrics import METRICS, auc, confusion, mean_of_defined, rates, weighted_auc
from alzray.targets.weights import visit_weights

DRAWS = 1000
_LEAST_GAIN = 0.05
Estimate = dict[str, Any]  # value, low and high; None where a class is absent from every fold


@dataclass(frozen=True)
class Predictions:
    """One model's outer-test predictions, one entry per visit."""

    visits: np.ndarray  # positions in the cohort
    subjects: np.ndarray
    folds: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray

    def __len__(self) -> int:
        return len(self.visits)

    def where(self, keep: np.ndarray) -> Predictions:
        return Predictions(*(values[keep] for values in vars(self).values()))

    def among(self, visits: np.ndarray) -> Predictions:
        return self.where(np.isin(self.visits, visits))


def estimates(predictions: Predictions, seed: int = 0) -> dict[str, Estimate]:
    """Each metric within each fold, then averaged; and the confusion matrix, which counts visits, summed."""
    n_classes = predictions.probabilities.shape[1]
    by_fold, matrix = [], np.zeros((DRAWS + 1, n_classes, n_classes))
    for fold, weights in _resampled(predictions, seed):
        by_subject = confusion(fold.labels, fold.predicted, n_classes, weights)
        by_fold.append({"auc": weighted_auc(fold.labels, fold.probabilities, weights), **rates(by_subject)})
        matrix += confusion(fold.labels, fold.predicted, n_classes, weights / weights[0])
    widening, sizes = _widening(predictions), _subjects_behind(predictions)
    found = {name: _share_interval(_averaged([f[name] for f in by_fold]), sizes[name], widening) for name in METRICS}
    margin = 1.96 * np.sqrt(widening) * matrix[1:].std(axis=0)
    bounds = np.maximum(matrix[0] - margin, 0), np.minimum(matrix[0] + margin, matrix[0].sum(axis=1, keepdims=True))
    value, low, high = (np.rint(part).astype(int).tolist() for part in (matrix[0], *bounds))
    return found | {"confusion_matrix": {"value": value, "low": low, "high": high}}


def calls_beat_chance(balanced_accuracy: Estimate, n_classes: int) -> bool:
    """A model that calls nearly everyone ill can rank well, and has a narrow interval just above chance."""
    if balanced_accuracy["value"] is None:
        return False
    return bool(balanced_accuracy["low"] > 1 / n_classes and balanced_accuracy["value"] >= 1 / n_classes + _LEAST_GAIN)


def mean_auc(predictions: Predictions) -> float:
    folds = (predictions.where(predictions.folds == name) for name in np.unique(predictions.folds))
    aucs = [auc(fold.labels, fold.probabilities, fold.subjects) for fold in folds]
    return float(mean_of_defined(np.array(aucs), axis=0))


def auc_difference(first: Predictions, second: Predictions, seed: int = 0) -> Estimate:
    """`first`'s AUC minus `second`'s, paired, on the visits that both predicted."""
    first, second = first.among(second.visits), second.among(first.visits)
    differences = [
        weighted_auc(fold.labels, fold.probabilities, weights)
        - weighted_auc(fold.labels, second.among(fold.visits).probabilities, weights)
        for fold, weights in _resampled(first, seed)
    ]
    draws = _averaged(differences) if differences else np.array([np.nan])
    if np.isnan(draws[0]):
        return {"value": None, "low": None, "high": None}
    margin = _critical(_subjects_behind(first)["auc"]) * np.sqrt(_widening(first) * np.nanvar(draws[1:]))
    # Resampling cannot show how a perfect score might fall.
    if abs(draws[0]) > 1e-12 and np.isclose([mean_auc(first), mean_auc(second)], 1, rtol=0, atol=1e-12).any():
        margin = max(margin, 1 - _share_interval(np.ones(2), _subjects_behind(first)["auc"], _widening(first))["low"])
    return {"value": float(draws[0]), "low": float(draws[0] - margin), "high": float(draws[0] + margin)}


def _resampled(predictions: Predictions, seed: int) -> Iterator[tuple[Predictions, np.ndarray]]:
    """Each fold with its (1 + DRAWS, visits) weights: each subject once, then drawn again within their class."""
    generator = np.random.default_rng(seed)
    for name in np.unique(predictions.folds):
        fold = predictions.where(predictions.folds == name)
        subject_of, subjects = pd.factorize(fold.subjects, sort=True)
        classes = np.zeros(len(subjects), dtype=int)
        np.maximum.at(classes, subject_of, fold.labels)
        weights = np.ones((DRAWS + 1, len(subjects)))
        for members in (np.flatnonzero(classes == label) for label in np.unique(classes)):
            # Drawing one fewer than there are keeps small classes from looking too certain (Rao and Wu, 1988).
            if (size := len(members)) > 1:
                weights[1:, members] = (
                    generator.multinomial(size - 1, np.full(size, 1 / size), DRAWS) * size / (size - 1)
                )
        yield fold, weights[:, subject_of] * visit_weights(subject_of)


def _averaged(by_fold: list[np.ndarray]) -> np.ndarray:
    return mean_of_defined(np.array(by_fold), axis=0)


def _widening(predictions: Predictions) -> float:
    """Resampling ignores that K folds share training subjects. Nadeau and Bengio (2003) give the variance to add."""
    folds = len(np.unique(predictions.folds))
    return 1.0 if folds == 1 else 1 + folds / (folds - 1)


def _subjects_behind(predictions: Predictions) -> dict[str, int]:
    """The most subjects that each metric can rest on."""
    per_class = [len(set(predictions.subjects[predictions.labels == c])) for c in np.unique(predictions.labels)]
    sizes = dict.fromkeys(METRICS, len(set(predictions.subjects))) | {"auc": min(sum(per_class), 3 * min(per_class))}
    if predictions.probabilities.shape[1] == 2:
        called = len(set(predictions.subjects[predictions.predicted == 1]))
        sizes |= {"sensitivity": per_class[-1], "specificity": per_class[0], "precision": max(1, called)}
    return sizes


def _critical(subjects: int) -> float:
    return float(stdtrit(max(subjects - 1, 2), 0.975))


def _share_interval(draws: np.ndarray, subjects: int, widening: float) -> Estimate:
    """Wilson's interval at the sample size that the bootstrap's variance implies, so it stays wide at 0 and at 1."""
    value = round(float(draws[0]), 12)  # sums of thirds must not leave a perfect score beside 1
    if np.isnan(value):
        return {"value": None, "low": None, "high": None}
    variance, spread = float(np.nanvar(draws[1:])), value * (1 - value)
    size = (spread / variance if variance > 1e-12 and spread > 1e-12 else subjects) / widening
    z = _critical(subjects)
    centre, half = value + z**2 / (2 * size), z * np.sqrt(max(spread, 0) / size + z**2 / (4 * size**2))
    low, high = ((centre + sign * half) / (1 + z**2 / size) for sign in (-1, 1))
    return {"value": value, "low": float(np.clip(low, 0, value)), "high": float(np.clip(high, value, 1))}
