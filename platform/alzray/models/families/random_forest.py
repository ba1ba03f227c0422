"""A random forest."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from alzray.models.forest import Forest, ForestOfHazards
from alzray.models.regressor import Regressor


class RandomForest(Forest):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 1, "max_features": "sqrt"}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return RandomForestClassifier(random_state=seed)


class RandomForestForNumbers(Regressor, Forest):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 3, "max_features": 0.3}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return RandomForestRegressor(random_state=seed)


class RandomForestForEvents(ForestOfHazards):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 20, "max_features": "sqrt"}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return RandomForestRegressor(random_state=seed)


FAMILY = RandomForest
VARIANTS = [RandomForestForNumbers, RandomForestForEvents]
