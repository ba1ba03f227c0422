"""scikit-learn's gradient-boosted trees."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from alzray.models.classic import Classic
from alzray.models.regressor import Regressor


class GradientBoosting(Classic):
    version = 1
    defaults = {"n_estimators": 100, "learning_rate": 0.05, "max_depth": 3, "subsample": 0.7, "max_features": "sqrt"}
    narrowing = "select"
    trusted_types = ("sklearn.tree._tree.Tree",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return GradientBoostingClassifier(random_state=seed)


class GradientBoostingForNumbers(Regressor, GradientBoosting):
    version = 1

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return GradientBoostingRegressor(random_state=seed)


FAMILY = GradientBoosting
VARIANTS = [GradientBoostingForNumbers]
