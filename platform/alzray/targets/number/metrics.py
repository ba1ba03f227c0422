"""The metrics of a number. Each takes (draws, visits) weights."""

from __future__ import annotations

import numpy as np

from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate, mean_over_folds, normal_interval, ratio, share_interval, widening

TITLES = {
    "r2": "R²",
    "mae": "MAE",
    "rmse": "RMSE",
    "correlation": "Correlation",
    "coverage": "Coverage of intervals",
}
_TINY = 1e-12


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    """Errors are skewed, so their intervals come from logarithms."""
    draws = mean_over_folds(predictions, measured)
    size = len(set(predictions.subjects)), widening(predictions)
    return {
        "r2": normal_interval(_logarithm(1 - draws["r2"]), *size, back=lambda ends: 1 - np.exp(ends)),
        "mae": normal_interval(_logarithm(draws["mae"]), *size, back=np.exp),
        "rmse": normal_interval(_logarithm(draws["rmse"]), *size, back=np.exp),
        "correlation": normal_interval(np.arctanh(draws["correlation"] * (1 - _TINY)), *size, back=np.tanh),
        "coverage": share_interval(draws["coverage"], *size),
    }


def measured(predictions: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    labels, predicted = predictions.labels, predictions.values[:, 0]
    low, high = predictions.decisions[:, :2].T
    shares = weights / weights.sum(axis=1, keepdims=True)
    return {
        "r2": explained_share(labels, predicted, weights),
        "mae": shares @ np.abs(predicted - labels),
        "rmse": np.sqrt(shares @ (predicted - labels) ** 2),
        "correlation": correlation(labels, predicted, weights),
        "coverage": shares @ ((low <= labels) & (labels <= high)),
    }


def explained_share(labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """R², against the mean of these very visits. NaN if their labels are all equal."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    return 1 - ratio(shares @ (predicted - labels) ** 2, _variance(labels, shares))


def correlation(labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = weights / weights.sum(axis=1, keepdims=True)
    spreads = np.sqrt(_variance(labels, shares) * _variance(predicted, shares))
    return np.clip(ratio(_covariance(labels, predicted, shares), spreads), -1, 1)


def _covariance(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
    first, second = first - first[0], second - second[0]  # large means would swamp the sums
    return shares @ (first * second) - (shares @ first) * (shares @ second)


def _variance(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """It is exactly 0 for a draw in which all are equal."""
    variance = _covariance(values, values, shares)
    return np.where(variance > _TINY * np.ptp(values) ** 2, variance, 0)


def _logarithm(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, _TINY**2))
