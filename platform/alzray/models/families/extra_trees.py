"""Extremely randomised trees."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import ExtraTreesClassifier

from alzray.models.forest import Forest


class ExtraTrees(Forest):
    version = 1
    defaults = {"n_estimators": 100, "min_samples_leaf": 3, "max_features": "sqrt"}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return ExtraTreesClassifier(random_state=seed)


FAMILY = ExtraTrees
