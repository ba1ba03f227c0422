"""Logistic regression."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from alzray.models.classic import Classic


class Logistic(Classic):
    version = 1
    defaults = {"C": 0.1, "max_iter": 500}
    narrowing = "rotate"

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return LogisticRegression(random_state=seed)

    @classmethod
    def minds_the_axes(cls, params: Mapping[str, Any]) -> bool:
        return bool(params.get("l1_ratio")) or params.get("penalty") in ("l1", "elasticnet")

    def adapt(self, matrix: np.ndarray) -> None:
        """The usual solver takes no L1 penalty. liblinear is far quicker than saga, but takes only a plain lasso."""
        params = self.recipe.params
        if self.minds_the_axes(params) and "solver" not in params:
            is_plain_lasso = params.get("l1_ratio", 1) == 1 and self.recipe.target.outputs == 2
            self.estimator.set_params(solver="liblinear" if is_plain_lasso else "saga")


FAMILY = Logistic
