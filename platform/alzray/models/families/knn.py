"""k nearest neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from alzray.models.classic import Classic


class Knn(Classic):
    version = 1
    defaults = {"n_neighbors": 21, "weights": "distance"}
    narrowing = "rotate"
    keeps_rows = True

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return KNeighborsClassifier(algorithm="brute")

    def adapt(self, matrix: np.ndarray) -> None:
        self.estimator.set_params(n_neighbors=min(self.estimator.n_neighbors, max(1, len(matrix) // 2)))

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        super().fit_matrix(matrix, labels, weights)
        # scikit-learn's takes no weights. Its votes are kept with it, and so are stored with it.
        self.estimator.votes_ = np.eye(labels.max() + 1)[labels] * weights[:, None]

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        if not hasattr(self.estimator, "votes_"):  # format 1
            return super().predict_matrix(matrix)
        distances, neighbours = self.estimator.kneighbors(matrix.astype(np.float64))
        nearness = np.ones_like(distances)
        if self.estimator.weights == "distance":
            nearness = 1 / np.maximum(distances, 1e-12)
        totals = np.einsum("rn,rnc->rc", nearness, self.estimator.votes_[neighbours])
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))


FAMILY = Knn
