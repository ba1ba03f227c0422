"""Cox regression with weights and a ridge penalty."""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator

from alzray.models.narrowing import total_variance
from alzray.targets.time_to_event.follow_up import RiskSets

_LARGEST_LOG_HAZARD = 30.0


class CoxRegression(BaseEstimator):
    """Ties count as Breslow's. With `alpha` 1, the prior gives the log-hazard a variance of 1 at any width."""

    coef_: np.ndarray

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, matrix: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray) -> Self:
        """`labels` has each row's time, and then 1 if it ended in the event."""
        rows = np.asarray(matrix, dtype=np.float64)
        sets = RiskSets.of(labels[:, 0])
        events = sample_weight * labels[:, 1]
        events_by_time = sets.ending(events)
        penalty = self.alpha * total_variance(rows)

        def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            log_hazards = rows @ coefficients
            log_hazards -= log_hazards.max()
            hazards = sample_weight * np.exp(log_hazards)
            at_risk = sets.at_risk(hazards)
            expected = hazards * np.cumsum(events_by_time / at_risk)[sets.place]
            loss = events_by_time @ np.log(at_risk) - events @ log_hazards + penalty * coefficients @ coefficients / 2
            return loss, (expected - events) @ rows + penalty * coefficients

        self.coef_ = minimize(loss_and_gradient, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
        return self

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return relative_hazards(matrix, self.coef_)


def relative_hazards(matrix: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(matrix @ coefficients, -_LARGEST_LOG_HAZARD, _LARGEST_LOG_HAZARD))
