"""AdaBoost on decision stumps."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from alzray.models.classic import Classic


class AdaBoost(Classic):
    version = 1
    defaults = {"n_estimators": 50, "learning_rate": 0.5}
    narrowing = "select"
    trusted_types = ("sklearn.tree._tree.Tree",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), random_state=seed)


FAMILY = AdaBoost
