"""Ridge regression."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import linear_model

from alzray.models.narrowing import total_variance
from alzray.models.regressor import Regressor


class Ridge(Regressor):
    version = 1
    defaults = {"alpha": 1.0}
    narrowing = "rotate"

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return linear_model.Ridge(random_state=seed)

    @classmethod
    def minds_the_axes(cls, params: Mapping[str, Any]) -> bool:
        return bool(params.get("positive"))

    def adapt(self, matrix: np.ndarray) -> None:
        """`alpha` counts for each feature. At 1, the prior is that they explain half the variance, at any width."""
        self.estimator.set_params(alpha=self.estimator.alpha * total_variance(matrix))


FAMILY = Ridge
