"""A support vector machine."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.svm import SVC

from alzray.models.classic import Classic
from alzray.models.combine import softmax


class Svm(Classic):
    defaults = {"C": 1.0, "kernel": "rbf"}
    narrowing = "rotate"
    keeps_rows = True
    max_samples = 4000

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return SVC(random_state=seed, max_iter=200_000)

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        # SVC's own probabilities come from folds that ignore subjects. The margins are calibrated later, by subject.
        margins = self.estimator.decision_function(matrix)
        return softmax(margins if margins.ndim == 2 else np.c_[-margins, margins])


FAMILY = Svm
