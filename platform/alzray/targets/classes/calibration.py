"""The slope and the intercept of calibration, for one class against the rest."""

from __future__ import annotations

import numpy as np

_LEAST_PROBABILITY = 1e-6
_NEWTON_STEPS = 30
_LARGEST_STEP = 2.0
_CONVERGED = 1e-8


def calibration_draws(
    is_case: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the intercept under each row of `weights`. The intercept is fitted with the slope held at 1."""
    clipped = np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    log_odds = np.log(clipped / (1 - clipped))
    ones = np.ones(len(is_case))
    slopes = _regression(np.c_[ones, log_odds], np.zeros(len(is_case)), is_case, weights)[:, 1]
    return slopes, _regression(ones[:, None], log_odds, is_case, weights)[:, 0]


def _regression(design: np.ndarray, offset: np.ndarray, is_case: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(draws, coefficients) of a logistic regression, or NaN if it has no solution, as when the classes separate.

    It is fitted under the first row of `weights`. Each other row takes one Newton step from there.
    """
    from scipy.special import expit

    coefficients = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        fitted = expit(design @ coefficients + offset)
        curvature = (design.T * (weights[0] * fitted * (1 - fitted))) @ design
        if np.linalg.matrix_rank(curvature, rtol=1e-12) < len(curvature):
            break
        pulls = (design * (is_case - fitted)[:, None]) @ np.linalg.inv(curvature)
        step = weights[0] @ pulls
        if np.abs(step).max() < _CONVERGED:
            return coefficients + weights @ pulls
        coefficients += step / max(1, np.abs(step).max() / _LARGEST_STEP)
    return np.full((len(weights), design.shape[1]), np.nan)
