"""Extremely randomised trees."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from alzray.models.forest import Forest, ForestOfHazards
from alzray.models.regressor import Regressor


class ExtraTrees(Forest):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 3, "max_features": "sqrt"}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return ExtraTreesClassifier(random_state=seed)


class ExtraTreesForNumbers(Regressor, Forest):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 3, "max_features": 0.3}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return ExtraTreesRegressor(random_state=seed)


class ExtraTreesForEvents(ForestOfHazards):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 20, "max_features": "sqrt"}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return ExtraTreesRegressor(random_state=seed)


FAMILY = ExtraTrees
VARIANTS = [ExtraTreesForNumbers, ExtraTreesForEvents]
