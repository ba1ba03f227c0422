"""What random forests and extra trees share."""

from __future__ import annotations

import numpy as np

from alzray.models.classic import Classic
from alzray.models.hazards import Hazards, baseline_hazard
from alzray.targets.time_to_event.follow_up import RiskSets

_SIDE_SCALE = 1e-3  # the expected events are only carried along, and must not decide a split
_PRIOR_SHARE = 0.02  # of a leaf's expected events, so that none has a hazard of 0


class Forest(Classic):
    version = 1
    trusted_types = ("sklearn.tree._tree.Tree",)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        return self.predict_numbers(matrix)

    def predict_numbers(self, matrix: np.ndarray) -> np.ndarray:
        # The same mean as `predict_proba`, which spends 10 ms on handing out its trees, even for one row.
        rows = np.ascontiguousarray(matrix, dtype=np.float32)
        trees = self.estimator.estimators_
        return np.asarray(sum(tree.tree_.predict(rows) for tree in trees)) / len(trees)


class ForestOfHazards(Hazards, Forest):
    """Trees split on the events less those expected, which comes close to the log-rank test.

    A visit's relative hazard is the events in its leaves over those expected there.
    """

    def fit_event(self, matrix: np.ndarray, sets: RiskSets, is_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
        baseline = baseline_hazard(sets, is_event, weights)
        expected = baseline[sets.place]
        self.fit_estimator(matrix, np.c_[is_event - expected, _SIDE_SCALE * expected], weights)
        return baseline

    def relative_hazards(self, matrix: np.ndarray) -> np.ndarray:
        excess, scaled_expected = self.predict_numbers(matrix).reshape(-1, 2).T
        expected = np.maximum(scaled_expected / _SIDE_SCALE, 1e-12)
        return np.asarray(1 + (1 - _PRIOR_SHARE) * excess / expected)
