"""One decision tree."""

from __future__ import annotations

from typing import Any

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from alzray.models.classic import Classic
from alzray.models.regressor import Regressor


class DecisionTree(Classic):
    version = 1
    defaults = {"max_depth": 4, "min_samples_leaf": 5}
    narrowing = "select"
    trusted_types = ("sklearn.tree._tree.Tree",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return DecisionTreeClassifier(random_state=seed)


class DecisionTreeForNumbers(Regressor, DecisionTree):
    version = 1

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return DecisionTreeRegressor(random_state=seed)


FAMILY = DecisionTree
VARIANTS = [DecisionTreeForNumbers]
