"""One decision tree."""

from __future__ import annotations

from typing import Any

from sklearn.tree import DecisionTreeClassifier

from alzray.models.classic import Classic


class DecisionTree(Classic):
    version = 1
    defaults = {"max_depth": 4, "min_samples_leaf": 5}
    narrowing = "select"
    trusted_types = ("sklearn.tree._tree.Tree",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return DecisionTreeClassifier(random_state=seed)


FAMILY = DecisionTree
