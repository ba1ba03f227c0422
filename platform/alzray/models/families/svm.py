"""A support vector machine."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

from alzray.basics.errors import InputError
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

    @classmethod
    def minds_the_axes(cls, params: Mapping[str, Any]) -> bool:
        return params.get("gamma") == "auto"  # one over the number of columns

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        if params.get("decision_function_shape") == "ovo":
            raise InputError(f"{where}.decision_function_shape: ovo would score pairs of classes. Set it to ovr.")
        return super().resolve(params, where)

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
