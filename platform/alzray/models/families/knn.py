"""k nearest neighbours."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from alzray.models.classic import Classic
from alzray.models.regressor import Regressor


class Knn(Classic):
    version = 1
    defaults = {"n_neighbors": 21, "weights": "distance"}
    narrowing = "rotate"
    keeps_rows = True

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return KNeighborsClassifier()

    @classmethod
    def minds_the_axes(cls, params: Mapping[str, Any]) -> bool:
        return params.get("p", 2) != 2 or params.get("metric", "minkowski") not in ("minkowski", "euclidean", "l2")

    def adapt(self, matrix: np.ndarray) -> None:
        """Every `algorithm` finds the same neighbours, and the others' trees could not be loaded again."""
        neighbours = min(self.estimator.n_neighbors, max(1, len(matrix) // 2))
        self.estimator.set_params(n_neighbors=neighbours, algorithm="brute")

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        super().fit_matrix(matrix, labels, weights)
        # scikit-learn's takes no weights. Its votes are kept with it, and so are stored with it.
        self.estimator.votes_ = self.as_votes(labels) * weights[:, None]

    def for_training_rows(self) -> Knn:
        """By distance, a training row is answered by itself alone, and a change in any column would end that."""
        even = copy.copy(self)
        even.estimator = copy.copy(self.estimator).set_params(weights="uniform")
        return even

    def as_votes(self, labels: np.ndarray) -> np.ndarray:
        return np.eye(labels.max() + 1)[labels]

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        if not hasattr(self.estimator, "votes_"):  # format 1
            return super().predict_matrix(matrix)
        totals = self.count_votes(matrix)
        return totals / totals.sum(axis=1, keepdims=True)

    def count_votes(self, matrix: np.ndarray) -> np.ndarray:
        distances, neighbours = self.estimator.kneighbors(matrix.astype(np.float64))
        nearness = np.ones_like(distances)
        if self.estimator.weights == "distance":
            nearness = 1 / np.maximum(distances, 1e-12)
        return np.asarray(np.einsum("rn,rnc->rc", nearness, self.estimator.votes_[neighbours]))


class KnnForNumbers(Regressor, Knn):
    version = 1
    defaults = Knn.defaults | {"n_neighbors": 11}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return KNeighborsRegressor()

    def as_votes(self, labels: np.ndarray) -> np.ndarray:
        return np.c_[labels, np.ones(len(labels))]

    def predict_numbers(self, matrix: np.ndarray) -> np.ndarray:
        total, weight = self.count_votes(matrix).T
        return np.asarray(total / weight)


FAMILY = Knn
VARIANTS = [KnnForNumbers]
