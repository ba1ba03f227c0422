"""AdaBoost on decision stumps."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from alzray.models.classic import Classic
from alzray.models.regressor import Regressor


class AdaBoost(Classic):
    version = 1
    defaults = {"n_estimators": 50, "learning_rate": 0.5}
    narrowing = "select"
    trusted_types = ("sklearn.tree._tree.Tree",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), random_state=seed)


class AdaBoostForNumbers(Regressor, AdaBoost):
    version = 1

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return AdaBoostRegressor(DecisionTreeRegressor(max_depth=3), random_state=seed)


FAMILY = AdaBoost
VARIANTS = [AdaBoostForNumbers]
