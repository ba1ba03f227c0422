"""A support vector machine."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

from alzray.models.classic import Classic, margins_as_probabilities
from alzray.models.regressor import Regressor


class Svm(Classic):
    version = 1
    defaults = {"C": 1.0, "kernel": "rbf"}
    narrowing = "rotate"
    keeps_rows = True
    max_samples = 4000

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return SVC(random_state=seed, max_iter=200_000)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        # SVC's own probabilities come from folds that ignore subjects.
        return margins_as_probabilities(self.estimator.decision_function(matrix))


class SvmForNumbers(Regressor, Svm):
    version = 1

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return SVR(max_iter=200_000)


FAMILY = Svm
VARIANTS = [SvmForNumbers]
