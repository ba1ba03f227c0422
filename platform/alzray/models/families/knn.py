"""k nearest neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from alzray.models.classic import Classic


class Knn(Classic):
    defaults = {"n_neighbors": 21, "weights": "distance"}
    narrowing = "rotate"
    keeps_rows = True

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return KNeighborsClassifier(algorithm="brute")

    def adapt(self, matrix: np.ndarray) -> None:
        self.estimator.set_params(n_neighbors=min(self.estimator.n_neighbors, max(1, len(matrix) // 2)))


FAMILY = Knn
