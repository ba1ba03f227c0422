"""A random forest."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import RandomForestClassifier

from alzray.models.forest import Forest


class RandomForest(Forest):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 1, "max_features": "sqrt"}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return RandomForestClassifier(random_state=seed)


FAMILY = RandomForest
